package link

import (
	"encoding/binary"
	"os"
)

// BookmarkFile is the usual name of a [Client.Bookmark] in a service's folder.
const BookmarkFile = "bookmark"

// seen returns the cursor for the next request. Until its first answer, a client has no
// epoch, and sends only the generation that an earlier process reached. One that has
// stored keys and no bookmark has at least seen the first.
func (c *Client[Hello, Up, Down]) seen() Cursor {
	if cursor := c.Mirror.Cursor(); cursor.Epoch != "" {
		return cursor
	}
	if stored, err := os.ReadFile(c.Bookmark); err == nil && len(stored) == 8 {
		return Cursor{Generation: binary.BigEndian.Uint64(stored)}
	}
	return Cursor{Generation: min(1, uint64(len(c.Mirror.keys)))}
}

// saveBookmark overwrites the file in place, and does not sync it. A bookmark that is
// old or missing only tells the server less, which is not worth a wait for the disk.
func (c *Client[Hello, Up, Down]) saveBookmark(cursor Cursor) {
	if c.Bookmark == "" || cursor.Stamp() == c.bookmarked {
		return
	}
	file, err := os.OpenFile(c.Bookmark, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return
	}
	defer file.Close()
	if binary.Write(file, binary.BigEndian, cursor.Generation) == nil {
		c.bookmarked = cursor.Stamp()
	}
}
