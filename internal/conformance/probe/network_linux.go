package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"sync"
	"time"
)

func init() {
	actions["net-talk"] = netTalk
	actions["net-drop"] = netDrop
	actions["net-knock"] = netKnock
	actions["net-get"] = netGet
	actions["net-lookup"] = netLookup
	actions["net-serve"] = netServe
	actions["net-crowd"] = netCrowd
}

// netTalk joins a connection to the standard streams: net-talk NETWORK ADDRESS
func netTalk(args []string) error {
	conn, err := dialOnce(args[0], args[1])
	if err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(conn, os.Stdin)
		if half, ok := conn.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		}
	}()
	_, err = io.Copy(os.Stdout, conn)
	return err
}

// netDrop sends a line and awaits no answer: net-drop NETWORK ADDRESS [TIMES]
func netDrop(args []string) error {
	times := 1
	if len(args) > 2 {
		times, _ = strconv.Atoi(args[2])
	}
	for range times {
		conn, err := dialOnce(args[0], args[1])
		if err != nil {
			return err
		}
		if _, err := io.WriteString(conn, "dropped\n"); err != nil {
			return err
		}
	}
	return nil
}

// netKnock connects, and gives up if nothing answers: net-knock ADDRESS
func netKnock(args []string) error {
	_, err := net.DialTimeout("tcp", args[0], time.Second)
	return err
}

// netGet prints a page: net-get URL
func netGet(args []string) error {
	response, err := http.Get(args[0])
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.Copy(os.Stdout, response.Body)
	return err
}

// netLookup asks a chosen DNS server: net-lookup SERVER NAME
func netLookup(args []string) error {
	resolver := net.Resolver{PreferGo: true, Dial: func(_ context.Context, network, _ string) (net.Conn, error) {
		return net.Dial(network, args[0])
	}}
	addresses, err := resolver.LookupHost(context.Background(), args[1])
	fmt.Println(addresses)
	return err
}

// netServe answers HTTP until it is ended: net-serve ADDRESS
func netServe(args []string) error {
	listener, err := net.Listen("tcp", args[0])
	if err != nil {
		return err
	}
	fmt.Println("listening")
	server := http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintln(w, "from inside")
	})}
	return server.Serve(listener)
}

// netCrowd holds many connections to an echo server open at once, and checks that
// each gets its own bytes back: net-crowd ADDRESS COUNT
func netCrowd(args []string) error {
	count, _ := strconv.Atoi(args[1])
	conns, errs := make([]net.Conn, count), make([]error, count)
	var all sync.WaitGroup
	for i := range count {
		all.Go(func() {
			if conns[i], errs[i] = net.Dial("tcp", args[0]); errs[i] != nil {
				return
			}
			_, _ = fmt.Fprintln(conns[i], i)
			var got int
			if _, errs[i] = fmt.Fscanln(conns[i], &got); errs[i] == nil && got != i {
				errs[i] = fmt.Errorf("connection %d got the bytes of %d", i, got)
			}
		})
	}
	all.Wait()
	fmt.Println(len(conns))
	return errors.Join(errs...)
}

// dialOnce tries a name's addresses in turn. On a slow machine net.Dial would race them,
// and a server would count two connections.
func dialOnce(network, address string) (net.Conn, error) {
	return (&net.Dialer{FallbackDelay: -1}).Dial(network, address)
}
