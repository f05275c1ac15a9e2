// Package admission holds only tests. They play seeded random histories of
// creations, updates and deletions, sound and faulty, against berth's admit
// package and against the API server's own defaulting, admission plugins and
// storage strategies, and require the same verdict and the same stored object.
//
//	go test ./parity/admission -v -cases 100000
package admission
