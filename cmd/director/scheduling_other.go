//go:build !linux

package main

func scheduleForThroughput() {}
