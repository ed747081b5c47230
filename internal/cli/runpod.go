package cli

import "github.com/drover-fleet/drover/services/provisioner"

// runPodSettings has no flags, since every user of a machine can read a command line.
func (p *program) runPodSettings() (s provisioner.RunPod, err error) {
	for variable, value := range map[string]*string{
		"DROVER_RUNPOD_KEY": &s.Key, "DROVER_RUNPOD_API": &s.API,
		"DROVER_RUNPOD_QUEUE_URL": &s.QueueURL, "DROVER_RUNPOD_BALANCER_URL": &s.BalancerURL,
	} {
		if *value, err = p.setting("", variable); err != nil {
			return s, failure(err)
		}
	}
	return s, nil
}
