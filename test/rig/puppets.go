package rig

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/operator/client"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/test/stage"
)

// Cue gives a cue to the puppets whose instance, resource, host and tag include
// all the words, until it is lifted.
func (f *Fleet) Cue(cue stage.Cue, words ...string) (lift func()) {
	f.t.Helper()
	remove, err := stage.Stage(f.Dir).Give(cue, words...)
	Check(f.t, err)
	return func() { Check(f.t, remove()) }
}

// Journal returns what those puppets have done, as lines such as
// "start web v1 local-1".
func (f *Fleet) Journal(words ...string) (lines []string) {
	f.t.Helper()
	entries, err := stage.Stage(f.Dir).Journal()
	Check(f.t, err)
	for _, e := range entries {
		if e.Is(words...) {
			lines = append(lines, strings.Join([]string{string(e.Verb), e.Resource, e.Tag, e.Host}, " "))
		}
	}
	return lines
}

// AwaitStart waits until one of those puppets has started.
func (f *Fleet) AwaitStart(words ...string) {
	f.t.Helper()
	Await(f.t, fmt.Sprint("the start of ", words), func() bool { return len(f.Journal(words...)) > 0 })
}

// AwaitServing waits until the fleet's services are exactly these healthy puppets,
// each written like "web v1 local-1", and returns them. The tag is the one that
// the puppet itself answers with.
func (f *Fleet) AwaitServing(want ...string) (instances []events.Instance) {
	f.t.Helper()
	want = slices.Sorted(slices.Values(want))
	f.AwaitStatus(fmt.Sprintf("%q to be serving", want), func(status client.Status) bool {
		instances = slices.DeleteFunc(status.Instances, func(i events.Instance) bool {
			return i.State == events.InstanceExited || i.State == events.InstanceFailed && i.Health == "" // jobs
		})
		var got []string
		for _, i := range instances {
			if i.State != events.InstanceRunning || i.Health != events.Healthy {
				return false
			}
			_, tag := Get("http://" + i.Address)
			got = append(got, strings.Join([]string{i.Resource, tag, i.Host}, " "))
		}
		slices.Sort(got)
		return slices.Equal(got, want)
	})
	return instances
}

// Get returns the status and body of an answer, or 0 and the error's text.
func Get(url string) (status int, body string) {
	client := http.Client{Timeout: Patience, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get(url)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err.Error()
	}
	return response.StatusCode, string(data)
}
