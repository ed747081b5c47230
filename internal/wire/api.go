package wire

// SubjectAPIPing is where every API server answers a ping.
const SubjectAPIPing = "_drover.api.ping"
