package ports_test

import (
	"testing"

	"github.com/drover-fleet/drover/services/provisioner/internal/ports"
)

func TestAPortIsTakenBeforeAnythingListensOnIt(t *testing.T) {
	first, second := &ports.Claim{IP: "127.0.0.1"}, &ports.Claim{IP: "127.0.0.1"}
	defer second.Release()
	picked, err := first.Take(map[string]int{"a": 0, "b": 0}, nil)
	if err != nil || picked["a"] == picked["b"] || picked["a"]/10000 != 2 {
		t.Fatalf("got %v, %v", picked, err)
	}

	fixed := map[string]int{"http": picked["a"]}
	if _, err := second.Take(fixed, nil); err == nil {
		t.Error("a claimed port was handed out again")
	}
	first.Release()
	if _, err := second.Take(fixed, nil); err != nil {
		t.Errorf("after its release: %v", err)
	}
}
