// Command pipeline is a closed-loop indexer with regions: readers feed a pool of workers over a channel,
// and the workers hand their results to one writer through a queue with a condition variable.
package main

import (
	"context"
	"crypto/sha256"
	"os"
	"runtime"
	"runtime/trace"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"workloads/plant"
)

var (
	documents = make(chan []byte, 2)
	results   = newQueue()
	// Each holds the time until which that part misbehaves.
	slowLookups, stuckDisk, bursts atomic.Int64
)

type queue struct {
	sync.Mutex
	filled *sync.Cond
	items  [][32]byte
}

func newQueue() *queue {
	q := &queue{}
	q.filled = sync.NewCond(q)
	return q
}

func (q *queue) push(item [32]byte) {
	q.Lock()
	q.items = append(q.items, item)
	q.Unlock()
	q.filled.Signal()
}

func (q *queue) pop() [32]byte {
	q.Lock()
	defer q.Unlock()
	for len(q.items) == 0 {
		q.filled.Wait()
	}
	item := q.items[0]
	q.items = q.items[1:]
	return item
}

func readDocuments() {
	for count := 1; ; count++ {
		documents <- make([]byte, 16<<10)
		time.Sleep(6 * time.Millisecond)
		if plant.Left(&bursts) > 0 && count%25 == 0 {
			time.Sleep(250 * time.Millisecond)
		}
	}
}

func indexDocuments() {
	for document := range documents {
		trace.WithRegion(context.Background(), "index", func() {
			if plant.Left(&slowLookups) > 0 {
				resolveLinks()
			}
			results.push(sha256.Sum256(document))
		})
	}
}

func resolveLinks() { time.Sleep(40 * time.Millisecond) }

func writeResults() {
	sink, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	plant.Check(err)
	for {
		result := results.pop()
		sink.Write(result[:])
		syncIndex()
	}
}

// syncIndex stands in for fsync: a system call that is usually quick.
func syncIndex() {
	wait := syscall.NsecToTimespec(int64(max(plant.Left(&stuckDisk), 20*time.Microsecond)))
	for syscall.Nanosleep(&wait, &wait) == syscall.EINTR {
	}
}

func start() {
	for i := 0; i < 3; i++ {
		go readDocuments()
		go indexDocuments()
	}
	for i := 0; i < 40; i++ {
		go func() { <-make(chan struct{}) }()
	}
	go writeResults()
}

func mergeSegments(until time.Time) {
	for block := make([]byte, 4096); time.Now().Before(until); {
		sha256.Sum256(block)
	}
}

func mergeAll(until time.Time) {
	for i := 0; i < 3*runtime.GOMAXPROCS(0); i++ {
		go mergeSegments(until)
	}
}

var terms [64][]*[8]int

func expandTerms(until time.Time) {
	for round := 0; time.Now().Before(until); round++ {
		list := make([]*[8]int, 4096)
		for i := range list {
			list[i] = new([8]int)
		}
		terms[round%len(terms)] = list
	}
}

func growPool(time.Time) {
	for i := 0; i < 30; i++ {
		go indexDocuments()
	}
}

func main() {
	plant.Record(start, map[string]plant.Fault{
		"healthy":        {},
		"healthy-bursts": {Run: plant.Setting(&bursts), Length: 1},
		"healthy-growth": {Run: growPool, Start: 0.5},
		"pool":           {Run: plant.Setting(&slowLookups), Culprits: []string{"resolveLinks"}, Start: 0.3, Length: 0.4},
		"syscall":        {Run: plant.Setting(&stuckDisk), Culprits: []string{"syncIndex"}, Start: 0.8, Length: 0.06},
		"hog":            {Run: mergeSegments, Culprits: []string{"mergeSegments"}, Start: 0.25, Length: 0.3},
		"cpu":            {Run: mergeAll, Culprits: []string{"mergeSegments"}, Start: 0.6, Length: 0.08},
		"cpu-long":       {Run: mergeAll, Culprits: []string{"mergeSegments"}, Start: 0.15, Length: 0.8},
		"gc":             {Run: expandTerms, Culprits: []string{"expandTerms"}, Start: 0.2, Length: 0.3},
	})
}
