package api

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"
)

// crowd returns a request for a plan of count resources, with this many replicas each.
func crowd(count, replicas int) string {
	resources := make([]string, count)
	for n := range resources {
		resources[n] = fmt.Sprintf(`"r%d": {"command": "x", "replicas": %d}`, n, replicas)
	}
	return `{"manifest": {"app": "crowd", "resources": {` + strings.Join(resources, ",") + `}}}`
}

func TestAPlanOfTooManyInstancesIsRefused(t *testing.T) {
	r := start(t)
	wantText(t, r.want(422, "reader", "POST /v1/plan", crowd(200, 10_000)), "2000000 instances in all are over the limit of 100,000")
}

func TestLargePlansTakeTurnsAndSmallOnesDoNotWait(t *testing.T) {
	r := start(t)
	// These answers are more than the sockets can hold, and nobody reads them.
	var unread []io.Closer
	for range maxLargePlans {
		response := r.open(t.Context(), "reader", "POST /v1/plan", strings.NewReader(crowd(10, 10_000)), "Accept-Encoding", "identity")
		defer response.Body.Close()
		unread = append(unread, response.Body)
	}
	r.want(200, "reader", "POST /v1/plan", crowd(1, largePlan))

	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.url+"/v1/plan", strings.NewReader(crowd(1, largePlan+1)))
	must(t, err)
	request.Header.Set("Authorization", "Bearer "+r.secrets["reader"])
	if response, err := r.http.Do(request); !errors.Is(err, context.DeadlineExceeded) {
		must(t, err)
		response.Body.Close()
		t.Errorf("one large plan too many got %s", response.Status)
	}
	unread[0].Close()
	r.want(200, "reader", "POST /v1/plan", crowd(1, largePlan+1))
}

func TestARollbacksPlanWithholdsBothValuesFromAReader(t *testing.T) {
	r := start(t)
	r.giveShopAPast()
	const line = "POST /v1/apps/shop/rollback/plan"
	wantText(t, r.want(200, "shop", line, ""), `"target":"r-old"`, "old-password")
	for _, format := range []string{"json", "markdown"} {
		seen := r.want(200, "reader", line+"?format="+format, `{"to": "r-new"}`)
		wantText(t, seen, "r-new", "withheld")
		wantNone(t, seen, "-password")
	}
	if len(r.commands) > 0 {
		t.Errorf("%+v got through", <-r.commands)
	}
}
