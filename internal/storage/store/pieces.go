package store

import (
	"encoding/json"
	"slices"
	"strconv"
)

// A value that would not fit a message is stored as pieces, each a JSON string.
// Its own key then holds their number, where any other holds an object or a list.
const (
	piecePrefix = "piece."
	// pieceBytes stays within partBytes in base 64.
	pieceBytes = 256 << 10
)

func pieceKey(key string, n int) string { return piecePrefix + strconv.Itoa(n) + "." + key }

// pieceCounts holds the number of pieces of each value that has any.
type pieceCounts map[string]int

// split cuts the large values up, and deletes the pieces that are left over.
func (counts pieceCounts) split(writes []write) (all []write) {
	for _, w := range writes {
		had, n := counts[w.Key], 0
		delete(counts, w.Key)
		if len(w.Value) > partBytes {
			for piece := range slices.Chunk([]byte(w.Value), pieceBytes) {
				encoded, _ := json.Marshal(piece) //nolint:errchkjson // Any bytes have a JSON form.
				all, n = append(all, write{pieceKey(w.Key, n), encoded}), n+1
			}
			counts[w.Key], w.Value = n, []byte(strconv.Itoa(n))
		}
		for all = append(all, w); n < had; n++ {
			all = append(all, write{Key: pieceKey(w.Key, n)})
		}
	}
	return all
}

// join puts each value that is in pieces together. It drops one that lacks a piece,
// and reports whether all were whole.
func (s *snapshot) join() (whole bool) {
	s.pieces, whole = pieceCounts{}, true
	for key, value := range s.values {
		if value[0] < '1' || value[0] > '9' {
			continue
		}
		count, err := strconv.Atoi(string(value))
		var joined []byte
		for n := 0; n < count && err == nil; n++ {
			var piece []byte
			err = json.Unmarshal(s.values[pieceKey(key, n)], &piece)
			joined = append(joined, piece...)
		}
		if s.values[key], s.pieces[key] = joined, count; err != nil {
			delete(s.values, key)
			whole = false
		}
	}
	for _, key := range s.keys(piecePrefix) {
		delete(s.values, key)
	}
	return whole
}
