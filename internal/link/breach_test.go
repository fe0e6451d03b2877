package link

import (
	"errors"
	"strings"
	"testing"
)

func TestALinkThatHasEndedSaysWhetherTheGuestBrokeIt(t *testing.T) {
	for sent, broke := range map[string]bool{"": false, "this is no frame": true} {
		conn, guest, err := Pair(FromGuest)
		if err != nil {
			t.Fatal(err)
		}
		client := NewClient(conn, nil)
		if _, err := guest.WriteString(sent); errors.Join(err, guest.Close()) != nil {
			t.Fatal("cannot play the guest")
		}
		<-client.Done()
		if err := client.Explain(ErrClosed); !errors.Is(err, ErrClosed) || strings.Contains(err.Error(), "broke the link's protocol") != broke {
			t.Errorf("after %q: %v", sent, err)
		}
	}
}
