package docker

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"

	"github.com/drover-fleet/drover/internal/host/ledger"
)

// spareImages is how many images of a repository are kept for a rollback, beside
// those of the instances that the host still has a record of.
const spareImages = 2

// pulls is the images that the driver has pulled, which are the only ones that it
// may remove, and when each was last wanted.
type pulls struct {
	ledger *ledger.Ledger[time.Time]

	mu     sync.Mutex
	wanted map[string]time.Time
}

func openPulls(dir string) (p *pulls, err error) {
	p = &pulls{}
	p.ledger, p.wanted, err = ledger.Open[time.Time](dir)
	return p, err
}

func (p *pulls) add(image string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.wanted[image] = time.Now()
	return p.ledger.Save(image, p.wanted[image])
}

// touch notes that an image is wanted again, if it is one of the driver's.
func (p *pulls) touch(image string) error {
	p.mu.Lock()
	_, pulled := p.wanted[image]
	p.mu.Unlock()
	if !pulled {
		return nil
	}
	return p.add(image)
}

// prune removes the pulled images that are neither in use nor spare. It removes
// only the driver's own reference and never forces, so the engine keeps an image
// that someone has tagged or has a container of.
func (d *Driver) prune(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, engineTimeout)
	defer cancel()
	p := d.pulls
	p.mu.Lock()
	defer p.mu.Unlock()
	var errs []error
	spares := map[string]int{}
	for _, image := range slices.SortedFunc(maps.Keys(p.wanted), func(a, b string) int { return p.wanted[b].Compare(p.wanted[a]) }) {
		if d.anyInstance(func(in *instance) bool { return in.record().Image == image }) {
			continue
		}
		if spares[repository(image)]++; spares[repository(image)] <= spareImages {
			continue
		}
		switch _, err := d.engine.ImageRemove(ctx, image, client.ImageRemoveOptions{PruneChildren: true}); {
		case unlessGone(err) == nil:
			delete(p.wanted, image)
			errs = append(errs, p.ledger.Delete(image))
		case !errdefs.IsConflict(err):
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}
