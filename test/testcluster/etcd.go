package testcluster

import (
	"context"
	"fmt"
	"os"
)

// The folders of etcd's data, and of its backup.
const etcdData, etcdBackup = "etcd", "etcd-backup"

func (c *Cluster) startEtcd() (err error) {
	c.etcd, err = c.runAsset("etcd", c.etcdArgs...)
	return err
}

// BackUpEtcd stops etcd, copies its data, and starts it again. The API server runs on.
func (c *Cluster) BackUpEtcd(ctx context.Context) error {
	c.etcd.Kill()
	if err := os.CopyFS(c.path(etcdBackup), os.DirFS(c.path(etcdData))); err != nil {
		return fmt.Errorf("copy etcd's data: %w", err)
	}
	if err := c.startEtcd(); err != nil {
		return err
	}
	return c.apiServer.await(ctx, c.ready)
}

// RestoreEtcd stops the control plane, and starts it on the data of BackUpEtcd. So
// objects and resource versions go back to that moment.
func (c *Cluster) RestoreEtcd(ctx context.Context) error {
	c.apiServer.Kill()
	c.etcd.Kill()
	if err := os.RemoveAll(c.path(etcdData)); err != nil {
		return fmt.Errorf("remove etcd's data: %w", err)
	}
	if err := os.Rename(c.path(etcdBackup), c.path(etcdData)); err != nil {
		return fmt.Errorf("put etcd's backup in place: %w", err)
	}
	if err := c.startEtcd(); err != nil {
		return err
	}
	return c.StartAPIServer(ctx)
}
