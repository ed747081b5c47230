package wire

// SubjectWebhooksPing is where the service that delivers webhooks answers a ping.
const SubjectWebhooksPing = "_drover.webhooks.ping"
