//go:build !linux

package gc

func useHugePages() {}
