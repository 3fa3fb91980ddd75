// Requests records a trace in which a goroutine starts and ends for each request, as in a server.
package main

import (
	"flag"
	"log"
	"os"
	"runtime/trace"
	"sync"
)

const atOnce = 64

func main() {
	output := flag.String("o", "requests.trace", "trace file to write")
	count := flag.Int("requests", 1_000_000, "how many goroutines to start")
	flag.Parse()
	file, err := os.Create(*output)
	if err != nil {
		log.Fatal(err)
	}
	if err := trace.Start(file); err != nil {
		log.Fatal(err)
	}
	var pending sync.WaitGroup
	for request := 1; request <= *count; request++ {
		pending.Add(1)
		go serve(&pending)
		if request%atOnce == 0 {
			pending.Wait()
		}
	}
	pending.Wait()
	trace.Stop()
	if err := file.Close(); err != nil {
		log.Fatal(err)
	}
}

func serve(pending *sync.WaitGroup) {
	pending.Done()
}
