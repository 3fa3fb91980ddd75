// Command site is a closed-loop HTTP service without annotations: its handler takes a slot from a pool
// built on a condition variable, asks one goroutine for a price, and logs through another.
package main

import (
	"crypto/sha256"
	"io"
	"net"
	"net/http"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"workloads/plant"
)

var (
	address  string
	cache    sync.Mutex
	slots    = 3
	slotFree = sync.NewCond(new(sync.Mutex))
	quotes   = make(chan chan int)
	logLines = make(chan int, 4)
	// Each holds the time until which that part misbehaves.
	slowPrices, slowLog, slowPages atomic.Int64
)

func takeSlot() {
	slotFree.L.Lock()
	defer slotFree.L.Unlock()
	for slots == 0 {
		slotFree.Wait()
	}
	slots--
}

func returnSlot() {
	slotFree.L.Lock()
	slots++
	slotFree.L.Unlock()
	slotFree.Signal()
}

func askPrice() int {
	reply := make(chan int)
	quotes <- reply
	return <-reply
}

func quotePrices() {
	for reply := range quotes {
		if plant.Left(&slowPrices) > 0 {
			refreshRates()
		}
		reply <- 1
	}
}

func refreshRates() { time.Sleep(25 * time.Millisecond) }

func writeLog() {
	for range logLines {
		rotateLog()
	}
}

func rotateLog() { block(plant.Left(&slowLog)) }

func renderPage() { time.Sleep(plant.Left(&slowPages)) }

// block stands in for a slow system call.
func block(length time.Duration) {
	wait := syscall.NsecToTimespec(int64(length))
	for length > 0 && syscall.Nanosleep(&wait, &wait) == syscall.EINTR {
	}
}

func servePage(w http.ResponseWriter, r *http.Request) {
	if delay, err := time.ParseDuration(r.URL.RawQuery); err == nil {
		time.Sleep(delay)
		return
	}
	cache.Lock()
	page := make([]byte, 4096)
	cache.Unlock()
	takeSlot()
	returnSlot()
	renderPage()
	logLines <- askPrice()
	w.Write(page)
}

func browse() {
	client := &http.Client{Transport: &http.Transport{}}
	for {
		response, err := client.Get(address)
		plant.Check(err)
		io.Copy(io.Discard, response.Body)
		response.Body.Close()
		time.Sleep(15 * time.Millisecond)
	}
}

func start() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	plant.Check(err)
	address = "http://" + listener.Addr().String()
	go http.Serve(listener, http.HandlerFunc(servePage))
	go quotePrices()
	go writeLog()
	for i := 0; i < 8; i++ {
		go browse()
	}
}

func exportOrders(until time.Time) {
	for i := 0; i < 3; i++ {
		takeSlot()
		defer returnSlot()
	}
	time.Sleep(time.Until(until))
}

func callPartner(until time.Time) {
	response, err := http.Get(address + "?" + time.Until(until).String())
	plant.Check(err)
	response.Body.Close()
}

func refillCache(until time.Time) {
	cache.Lock()
	defer cache.Unlock()
	callPartner(until)
}

func saveCache(until time.Time) {
	cache.Lock()
	defer cache.Unlock()
	block(time.Until(until))
}

func checkpoint(until time.Time) {
	for time.Now().Before(until) {
		block(50 * time.Millisecond)
		time.Sleep(40 * time.Millisecond)
	}
}

func resizeImage(done *sync.WaitGroup) {
	defer done.Done()
	for image, end := make([]byte, 1024), time.Now().Add(2*time.Millisecond); time.Now().Before(end); {
		sha256.Sum256(image)
	}
}

func resizeAll(until time.Time) {
	for time.Now().Before(until) {
		var done sync.WaitGroup
		for i := 0; i < 40; i++ {
			done.Add(1)
			go resizeImage(&done)
		}
		done.Wait()
	}
}

func trimMemory(until time.Time) {
	live := make([]*int, 200_000)
	for i := range live {
		live[i] = new(int)
	}
	for time.Now().Before(until) {
		runtime.GC()
	}
	runtime.KeepAlive(live)
}

func pollStatus() {
	for range time.Tick(100 * time.Millisecond) {
	}
}

func startPollers(until time.Time) {
	for ; time.Now().Before(until); time.Sleep(10 * time.Millisecond) {
		go pollStatus()
	}
}

func main() {
	plant.Record(start, map[string]plant.Fault{
		"healthy":      {},
		"condition":    {Run: exportOrders, Culprits: []string{"exportOrders"}, Start: 0.5, Length: 0.2},
		"actor":        {Run: plant.Setting(&slowPrices), Culprits: []string{"refreshRates"}, Start: 0.25, Length: 0.5},
		"log":          {Run: plant.Setting(&slowLog), Culprits: []string{"rotateLog", "block"}, Start: 0.1, Length: 0.2},
		"handler":      {Run: plant.Setting(&slowPages), Culprits: []string{"renderPage"}, Start: 0.6, Length: 0.2},
		"partner":      {Run: callPartner, Culprits: []string{"callPartner"}, Start: 0.3, Length: 0.2},
		"lock-http":    {Run: refillCache, Culprits: []string{"callPartner"}, Start: 0.3, Length: 0.15},
		"lock-syscall": {Run: saveCache, Culprits: []string{"block"}, Start: 0.7, Length: 0.1},
		"checkpoints":  {Run: checkpoint, Culprits: []string{"block"}, Start: 0.2, Length: 0.6},
		"short-jobs":   {Run: resizeAll, Culprits: []string{"resizeImage"}, Start: 0.4, Length: 0.25},
		"forced-gc":    {Run: trimMemory, Culprits: []string{"trimMemory"}, Start: 0.4, Length: 0.25},
		"pollers":      {Run: startPollers, Culprits: []string{"pollStatus"}, Start: 0.2, Length: 0.8},
	})
}
