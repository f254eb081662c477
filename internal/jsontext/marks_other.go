//go:build !amd64 || purego

package jsontext

func markBlocks(marks, text []byte) { markPortable(marks, text) }
