package sandbox

import (
	"context"
	"errors"
	"net/url"

	"go.etcd.io/etcd/server/v3/embed"
)

// etcdURL is a socket in the private folder. etcd asks its clients for no
// credentials, so on a loopback port it would be open to every local user.
var etcdURL = url.URL{Scheme: "unix", Path: etcdSocket}

func startEtcd(parts *supervisor) error {
	config := embed.NewConfig()
	config.Dir = etcdDir
	config.ListenClientUrls, config.AdvertiseClientUrls = []url.URL{etcdURL}, []url.URL{etcdURL}
	config.ListenPeerUrls = nil // it is the only member
	config.EnableGRPCGateway = false
	config.TickMs, config.ElectionMs = 20, 100 // it elects itself only after this time-out
	config.LogLevel, config.LogOutputs = "error", []string{logFile}

	etcd, err := embed.StartEtcd(config)
	if err != nil {
		return err
	}
	alive := parts.run("etcd", func(ctx context.Context) error {
		defer etcd.Close()
		select {
		case <-ctx.Done():
			return nil
		case err := <-etcd.Err():
			return err
		case <-etcd.Server.StopNotify():
			return errors.New("its server ended")
		}
	})
	select {
	case <-etcd.Server.ReadyNotify():
		return nil
	case <-alive.Done():
		return context.Cause(alive)
	}
}
