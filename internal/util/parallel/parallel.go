// Package parallel spreads independent work over all cores.
package parallel

import (
	"iter"
	"runtime"
	"slices"
	"sync"
)

// batchSize is large enough that handing work over costs nothing beside doing it.
const batchSize = 64

// Map returns f of each value, in the order of values. It draws values only a
// few batches ahead of f, so a long sequence is never held in memory.
func Map[T, R any](values iter.Seq[T], f func(T) R) []R {
	return slices.Concat(MapInBatches(values, f)...)
}

// MapInBatches is [Map] without joining the results, which takes their memory again.
func MapInBatches[T, R any](values iter.Seq[T], f func(T) R) [][]R {
	type batch struct {
		values  []T
		results []R
	}
	cores := runtime.GOMAXPROCS(0)
	// spare takes back the batches' memory, and has room for all that can be in use.
	work, spare := make(chan batch, 2*cores), make(chan []T, 3*cores+1)
	var workers sync.WaitGroup
	for range cores {
		workers.Go(func() {
			for b := range work {
				for i, value := range b.values {
					b.results[i] = f(value)
				}
				spare <- b.values[:0]
			}
		})
	}

	var results [][]R
	var next []T
	send := func() {
		b := batch{next, make([]R, len(next))}
		results, next = append(results, b.results), nil
		work <- b
		select {
		case next = <-spare:
		default:
		}
	}
	for value := range values {
		next = append(next, value)
		if len(next) == batchSize {
			send()
		}
	}
	send()
	close(work)
	workers.Wait()
	return results
}
