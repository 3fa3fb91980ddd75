// Relay is a quiet service with no tasks: it fans queries out to shards, ships log lines to one sink,
// fetches pages from its own HTTP server, and watches that server with a long poll.
package main

import (
	"context"
	"io"
	"math/rand"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime/trace"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"workloads/plant"
)

var (
	upstream                       string
	visits                         sync.Mutex
	shardDown, sinkDown, slowUntil atomic.Int64
)

func main() {
	plant.Record(start, map[string]plant.Fault{
		"healthy":    {Run: backUp, Start: 0.4, Length: 0.07},
		"straggler":  {Run: plant.Setting(&shardDown), Culprits: []string{"retryShard"}, Start: 0.3, Length: 0.15},
		"sink":       {Run: plant.Setting(&sinkDown), Culprits: []string{"reconnectSink"}, Start: 0.4, Length: 0.3},
		"handler":    {Run: plant.Setting(&slowUntil), Culprits: []string{"fetch"}, Start: 0.3, Length: 0.15},
		"bodies":     {Run: pingUpstream, Culprits: []string{"pingUpstream"}, Start: 0.3, Length: 0.7},
		"locked-out": {Run: forgetToUnlock, Culprits: []string{"countVisit"}, Start: 0.5, Length: 0.5},
	})
}

func start() {
	upstream = httptest.NewServer(http.HandlerFunc(renderPage)).URL
	lines := make(chan int, 4)
	go forever(queryShards)
	go forever(func() { pause(10); lines <- 1 })
	go forever(func() { <-lines; reconnectSink() })
	go forever(func() { pause(15); fetch() })
	go forever(func() { pause(40); go countVisit() })
	go watch()
}

func forever(step func()) {
	for {
		step()
	}
}

func pause(milliseconds float64) {
	time.Sleep(time.Duration((0.5 + rand.Float64()) * milliseconds * 1e6))
}

func queryShards() {
	var parts sync.WaitGroup
	parts.Add(2)
	go func() { defer parts.Done(); pause(12) }()
	go func() { defer parts.Done(); pause(12); retryShard() }()
	parts.Wait()
}

func retryShard() { time.Sleep(plant.Left(&shardDown)) }

func reconnectSink() { time.Sleep(plant.Left(&sinkDown)) }

func renderPage(reply http.ResponseWriter, _ *http.Request) {
	time.Sleep(plant.Left(&slowUntil))
	io.WriteString(reply, "page")
}

func fetch() {
	reply, err := http.Get(upstream)
	plant.Check(err)
	io.Copy(io.Discard, reply.Body)
	reply.Body.Close()
}

// pingUpstream leaks each connection's goroutines by not closing the body.
func pingUpstream(until time.Time) {
	client := http.Client{Transport: &http.Transport{}}
	for time.Now().Before(until) {
		_, err := client.Get(upstream)
		plant.Check(err)
		pause(50)
	}
}

func countVisit() {
	visits.Lock()
	defer visits.Unlock()
}

func forgetToUnlock(time.Time) { visits.Lock() }

func watch() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	plant.Check(err)
	conn, err := net.Dial("tcp", listener.Addr().String())
	plant.Check(err)
	peer, err := listener.Accept()
	plant.Check(err)
	go forever(func() { pause(500); peer.Write([]byte{0}) })
	forever(func() { conn.Read([]byte{0}) })
}

// backUp is a rare job that is slow by design.
func backUp(until time.Time) {
	defer trace.StartRegion(context.Background(), "backup").End()
	left := syscall.NsecToTimespec(int64(time.Until(until)))
	for syscall.Nanosleep(&left, &left) == syscall.EINTR {
	}
}
