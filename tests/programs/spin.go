// Burns CPU time in a goroutine, under known callers.
package main

var total uint64

//go:noinline
func leaf(rounds uint64) {
	for i := uint64(0); i < rounds; i++ {
		total = total*31 + i
	}
}

type worker struct{ done chan bool }

//go:noinline
func (w *worker) run() {
	leaf(50000000)
	w.done <- true
}

func main() {
	w := worker{make(chan bool)}
	go w.run()
	<-w.done
}
