// Command gateway is an open-loop service without annotations: a goroutine for each request, a routing
// table under a read-write lock, a channel as a semaphore, and a backend over TCP.
package main

import (
	"crypto/sha256"
	"io"
	"math/rand"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"workloads/plant"
)

const poolSize = 4

var (
	routes       sync.RWMutex
	sessions     sync.Mutex
	connections  = make(chan net.Conn, poolSize)
	signRequests = make(chan chan struct{})
	backend      string
	// Each holds the time until which that part misbehaves.
	slowBackend, slowSessions, leaking, quiet atomic.Int64
)

func acceptRequests() {
	for {
		time.Sleep(time.Duration(rand.ExpFloat64() * float64(5*time.Millisecond)))
		if plant.Left(&quiet) > 0 {
			time.Sleep(plant.Left(&quiet))
		}
		go serveRequest()
	}
}

func serveRequest() {
	lookUpRoute()
	touchSession()
	queryBackend()
	if plant.Left(&leaking) > 0 {
		go func() { publishMetrics(make(chan int)) }()
	}
}

func lookUpRoute() {
	routes.RLock()
	sha256.Sum256(make([]byte, 2048))
	routes.RUnlock()
}

func touchSession() {
	sessions.Lock()
	if plant.Left(&slowSessions) > 0 {
		persistSession()
	}
	sessions.Unlock()
}

func persistSession() { time.Sleep(5 * time.Millisecond) }

func publishMetrics(sink chan int) { sink <- 1 }

func queryBackend() {
	connection := <-connections
	message := []byte{0}
	connection.Write(message)
	io.ReadFull(connection, message)
	connections <- connection
}

// answer waits as many tens of milliseconds as each message asks for.
func answer(connection net.Conn) {
	message := []byte{0}
	for {
		if _, err := connection.Read(message); err != nil {
			return
		}
		delay := time.Duration(message[0]) * 10 * time.Millisecond
		time.Sleep(max(delay, plant.Left(&slowBackend)))
		connection.Write(message)
	}
}

func dial() net.Conn {
	connection, err := net.Dial("tcp", backend)
	plant.Check(err)
	return connection
}

func start() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	plant.Check(err)
	backend = listener.Addr().String()
	go func() {
		for {
			connection, err := listener.Accept()
			plant.Check(err)
			go answer(connection)
		}
	}()
	for i := 0; i < poolSize; i++ {
		connections <- dial()
	}
	go signKeys()
	go func() {
		for range time.Tick(400 * time.Millisecond) {
			lookUpRoute()
		}
	}()
	go acceptRequests()
}

func reloadRoutes(until time.Time) {
	routes.Lock()
	defer routes.Unlock()
	for block := make([]byte, 4096); time.Now().Before(until); {
		sha256.Sum256(block)
	}
}

// dumpRoutes only reads, but a writer queues behind it and every later reader behind the writer.
func dumpRoutes(until time.Time) {
	routes.RLock()
	go addRoute()
	time.Sleep(time.Until(until))
	routes.RUnlock()
}

func addRoute() {
	routes.Lock()
	defer routes.Unlock()
}

func vacuumTables(until time.Time) {
	var taken []net.Conn
	for len(taken) < poolSize {
		taken = append(taken, <-connections)
	}
	time.Sleep(time.Until(until))
	for _, connection := range taken {
		connections <- connection
	}
}

var signingEnds time.Time

func signKeys() {
	for done := range signRequests {
		time.Sleep(time.Until(signingEnds))
		close(done)
	}
}

func rotateKeys(until time.Time) {
	sessions.Lock()
	defer sessions.Unlock()
	signingEnds = until
	done := make(chan struct{})
	signRequests <- done
	<-done
}

func fetchCertificate(until time.Time) {
	connection := dial()
	sessions.Lock()
	defer sessions.Unlock()
	message := []byte{byte(time.Until(until) / (10 * time.Millisecond))}
	connection.Write(message)
	connection.Read(message)
}

func expireSessions(until time.Time) {
	for time.Now().Before(until) {
		sessions.Lock()
		time.Sleep(50 * time.Millisecond)
		sessions.Unlock()
		time.Sleep(170 * time.Millisecond)
	}
}

func migrateSessions(time.Time) {
	sessions.Lock()
	<-make(chan struct{})
}

func dumpStacks(until time.Time) {
	parked := make(chan struct{})
	defer close(parked)
	for i := 0; i < 300; i++ {
		go func() { <-parked }()
	}
	for buffer := make([]byte, 1<<20); time.Now().Before(until); time.Sleep(time.Millisecond) {
		runtime.Stack(buffer, true)
	}
}

func main() {
	plant.Record(start, map[string]plant.Fault{
		"healthy":      {},
		"healthy-lull": {Run: plant.Setting(&quiet), Start: 0.4, Length: 0.2},
		"writer":       {Run: reloadRoutes, Culprits: []string{"reloadRoutes"}, Start: 0.2, Length: 0.1},
		"reader":       {Run: dumpRoutes, Culprits: []string{"dumpRoutes"}, Start: 0.7, Length: 0.04},
		"semaphore":    {Run: vacuumTables, Culprits: []string{"vacuumTables"}, Start: 0.3, Length: 0.25},
		"third-party":  {Run: rotateKeys, Culprits: []string{"signKeys"}, Start: 0.1, Length: 0.75},
		"lock-network": {Run: fetchCertificate, Culprits: []string{"fetchCertificate"}, Start: 0.5, Length: 0.12},
		"backend":      {Run: plant.Setting(&slowBackend), Culprits: []string{"queryBackend"}, Start: 0.6, Length: 0.15},
		"repeating":    {Run: expireSessions, Culprits: []string{"expireSessions"}, Start: 0.2, Length: 0.6},
		"convoy":       {Run: plant.Setting(&slowSessions), Culprits: []string{"persistSession"}, Start: 0.1, Length: 0.8},
		"leak":         {Run: plant.Setting(&leaking), Culprits: []string{"publishMetrics"}, Start: 0.3, Length: 0.7},
		"deadlock":     {Run: migrateSessions, Culprits: []string{"migrateSessions"}, Start: 0.7, Length: 0.3},
		"pauses":       {Run: dumpStacks, Culprits: []string{"dumpStacks"}, Start: 0.4, Length: 0.2},
	})
}
