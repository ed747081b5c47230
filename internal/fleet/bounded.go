package fleet

// AppendBounded appends an item, and drops the oldest of those that are past limit.
func AppendBounded[T any](items []T, item T, limit int) []T {
	return append(items[max(0, len(items)+1-limit):], item)
}
