package handover

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// maxListeners is more than a gateway has.
const maxListeners = 16

// The one byte of an offer says whether its first listener is the gateway's public port.
// A gateway that is stopping has closed that.
const (
	stopping byte = iota
	serving
)

// sendListeners sends copies of those listeners that are still open.
func sendListeners(conn *net.UnixConn, listeners []*net.TCPListener) error {
	state := stopping
	var fds []int
	for i, listener := range listeners {
		fd, err := duplicate(listener)
		if errors.Is(err, net.ErrClosed) {
			continue
		} else if err != nil {
			return err
		}
		defer unix.Close(fd)
		if fds = append(fds, fd); i == 0 {
			state = serving
		}
	}
	var rights []byte
	if len(fds) > 0 {
		rights = unix.UnixRights(fds...)
	}
	_, _, err := conn.WriteMsgUnix([]byte{state}, rights, nil)
	return err
}

// duplicate does without an [os.File], whose Fd can make every copy of a socket blocking.
func duplicate(listener *net.TCPListener) (copied int, err error) {
	raw, err := listener.SyscallConn()
	if err != nil {
		return 0, err
	}
	closed := raw.Control(func(fd uintptr) { copied, err = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) })
	return copied, errors.Join(closed, err)
}

// receiveListeners returns all that were sent, and which of them is being served. It
// returns none if the sender exits instead.
func receiveListeners(conn *net.UnixConn) (public *net.TCPListener, all []*net.TCPListener, err error) {
	state, rights := make([]byte, 1), make([]byte, unix.CmsgSpace(4*maxListeners))
	_, size, _, _, err := conn.ReadMsgUnix(state, rights)
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) {
		return nil, nil, nil
	}
	if err != nil || size == 0 {
		return nil, nil, err
	}
	messages, err := unix.ParseSocketControlMessage(rights[:size])
	if err != nil {
		return nil, nil, err
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	for _, fd := range fds {
		file := os.NewFile(uintptr(fd), "an inherited listener")
		listener, fileErr := net.FileListener(file)
		file.Close()
		if tcp, ok := listener.(*net.TCPListener); ok {
			all = append(all, tcp)
		}
		err = errors.Join(err, fileErr)
	}
	if state[0] == serving && len(all) > 0 {
		public = all[0]
	}
	return public, all, err
}
