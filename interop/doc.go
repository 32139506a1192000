// Package interop tests throttle against real servers and real SDKs, on loopback and in real time.
// It is a module of its own so that the SDKs stay out of the library's go.mod.
//
// The express tests need Node.js and "npm ci" in this directory, and the nginx tests need nginx.
// Without them they skip, unless CI is set.
package interop
