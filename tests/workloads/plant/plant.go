// Package plant records a trace of a running program with one fault planted in it,
// and writes down what a triage tool should find there.
package plant

import (
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"runtime"
	"runtime/trace"
	"sort"
	"sync/atomic"
	"time"
)

// A Fault misbehaves until the given time. One without culprits is healthy behaviour.
type Fault struct {
	Run      func(until time.Time)
	Culprits []string
	// Start and Length are shares of the recording.
	Start, Length float64
}

type expectation struct {
	From     time.Duration `json:"from_ns"`
	To       time.Duration `json:"to_ns"`
	Culprits []string      `json:"culprits"`
}

// Record parses the flags, starts the program, and writes NAME and NAME.json.
func Record(start func(), faults map[string]Fault) {
	output := flag.String("o", "out.trace", "trace file to write")
	name := flag.String("fault", "healthy", "which fault to plant")
	length := flag.Duration("for", 2*time.Second, "how long to record")
	procs := flag.Int("procs", 2, "GOMAXPROCS")
	list := flag.Bool("list", false, "print the names of the faults")
	flag.Parse()
	if *list {
		printNames(faults)
		return
	}
	fault, known := faults[*name]
	if !known {
		log.Fatalf("unknown fault %q", *name)
	}
	runtime.GOMAXPROCS(*procs)
	start()
	time.Sleep(100 * time.Millisecond) // real traces begin in mid-flight

	file, err := os.Create(*output)
	Check(err)
	Check(trace.Start(file))
	began := time.Now()
	time.Sleep(time.Duration(float64(*length) * fault.Start))
	from := time.Since(began)
	to := from + time.Duration(float64(*length)*fault.Length)
	if fault.Run != nil {
		go fault.Run(began.Add(to))
	}
	time.Sleep(*length - from)
	trace.Stop()
	Check(file.Close())

	expected, err := json.Marshal(expectation{from, min(to, *length), append([]string{}, fault.Culprits...)})
	Check(err)
	Check(os.WriteFile(*output+".json", append(expected, '\n'), 0o644))
}

// Setting is a fault that only notes until when some part of the program is to misbehave.
func Setting(period *atomic.Int64) func(time.Time) {
	return func(until time.Time) { period.Store(until.UnixNano()) }
}

// Left is how much of a period that Setting noted is still to come.
func Left(period *atomic.Int64) time.Duration { return time.Until(time.Unix(0, period.Load())) }

// Check ends the program on an error.
func Check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func printNames(faults map[string]Fault) {
	var names []string
	for name := range faults {
		names = append(names, name)
	}
	sort.Strings(names)
	for _, name := range names {
		fmt.Println(name)
	}
}
