//go:build linux

package main

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"
)

// A sampler measures something once.
type sampler func() (float64, error)

// medians takes one sample of each in every round, so that all meet the same
// noise. The order is shuffled, because each pays for the clean-up of the one
// before. A first round warms the caches, and is not counted.
func (l *lab) medians(rounds int, samplers ...sampler) ([]float64, error) {
	samples := make([][]float64, len(samplers))
	for range 1 + cmp.Or(max(l.rounds, 0), rounds) {
		for _, i := range rand.Perm(len(samplers)) {
			value, err := samplers[i]()
			if err != nil {
				return nil, err
			}
			samples[i] = append(samples[i], value)
		}
	}
	medians := make([]float64, len(samplers))
	for i, values := range samples {
		medians[i] = median(values[1:])
	}
	return medians, nil
}

func median(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

func millisecondsSince(began time.Time) float64 { return time.Since(began).Seconds() * 1000 }

// timed samples a command's milliseconds from its start to its exit.
func (l *lab) timed(dir string, args ...string) sampler {
	return func() (float64, error) {
		cmd := l.command(dir, args...)
		began := time.Now()
		_, err := output(cmd)
		return millisecondsSince(began), err
	}
}

// stopwatch samples the milliseconds that a call takes.
func stopwatch(run func() ([]byte, error)) sampler {
	return func() (float64, error) {
		began := time.Now()
		_, err := run()
		return millisecondsSince(began), err
	}
}

// reported samples the number that a command prints.
func (l *lab) reported(dir string, args ...string) sampler {
	return func() (float64, error) {
		out, err := output(l.command(dir, args...))
		if err != nil {
			return 0, err
		}
		return strconv.ParseFloat(out, 64)
	}
}
