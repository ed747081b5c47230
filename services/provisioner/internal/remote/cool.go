package remote

import (
	"context"
	"fmt"
)

// busy counts the work of an object that drains. What is only kept warm may count as
// work, so a [Cooler]'s object that has any is let go cold.
func (s step) busy(ctx context.Context) (int, error) {
	count, err := s.driver.Busy(ctx, s.requestFor(s.record.ID))
	if cooler, cools := s.driver.(Cooler); cools && err == nil && count > 0 {
		// The count stands whatever comes of this, and the next one tries again.
		if err := s.coolDown(ctx, cooler); err != nil {
			fmt.Fprintf(s.Request.Log, "drover: %s is still kept warm: %v\n", s.record.ID, err)
		}
	}
	return count, err
}

func (s step) coolDown(ctx context.Context, cooler Cooler) error {
	if record := s.record; !record.Cooled {
		record.Cooled = true
		if err := s.saveRecord(record, "%s drains, and need not be kept warm", record.ID); err != nil {
			return err
		}
	}
	return cooler.Cool(ctx, s.requestFor(s.record.ID))
}

// warmUp undoes that once the drain has been called off.
func (s step) warmUp(ctx context.Context) error {
	cooler, cools := s.driver.(Cooler)
	if !cools || !s.record.Cooled || s.Count || s.view.Missing {
		return nil
	}
	record, r := s.record, s.requestFor(s.record.ID)
	record.Cooled, r.Cool = false, false
	if err := cooler.Cool(ctx, r); err != nil {
		return fmt.Errorf("it cannot be kept warm again: %w", err)
	}
	return s.saveRecord(record, "%s is back in service", record.ID)
}
