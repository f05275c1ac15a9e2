package cli

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestProgress(t *testing.T) {
	const erase = "\r\x1b[K"
	for _, test := range []struct {
		name     string
		terminal bool
		eachStep time.Duration
		want     string
	}{
		{"quick work shows none", true, 400 * time.Millisecond, "note\n"},
		{"a terminal is left clean", true, 1100 * time.Millisecond, "progress: step 1 (1s)" + erase + "note\nprogress: step 2 (2s)" + erase},
		{"a log gets few lines", false, 7 * time.Second, "note\nprogress: step 2 (10s)\n"},
	} {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var stderr strings.Builder
				var p progress
				p.startOn(&stderr, test.terminal)
				p.setf("step 1")
				time.Sleep(test.eachStep)
				fmt.Fprintln(&p, "note")
				p.setf("step 2")
				time.Sleep(test.eachStep)
				p.stop()
				time.Sleep(time.Minute)
				if stderr.String() != test.want {
					t.Errorf("got %q, want %q", &stderr, test.want)
				}
			})
		})
	}
}
