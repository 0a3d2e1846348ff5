package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"hyades/internal/feature/backup/archive"
	"hyades/internal/format/folder"
)

// BackupCommand is `hyades backup`.
type BackupCommand struct {
	Cluster     `embed:""`
	Dest        string `arg:"" help:"A directory on this machine, or s3://BUCKET/PREFIX. S3 takes AWS_ENDPOINT_URL, AWS_REGION, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."`
	Incremental bool   `help:"Write only the rows that the latest backup there lacks."`
}

// RestoreCommand is `hyades restore`.
type RestoreCommand struct {
	Cluster            `embed:""`
	Src                string `arg:"" help:"Where hyades backup wrote."`
	Name               string `help:"The backup to restore (default: the latest)."`
	Check              bool   `help:"Only verify the backup's files. Needs no cluster."`
	WithoutCredentials bool   `help:"Restore sources without their credentials, and superusers without their passwords, which needs no passphrase."`
}

func openPlace(where string) (archive.Place, error) {
	if !strings.Contains(where, "://") {
		return archive.Directory(where), nil
	}
	u, err := url.Parse(where)
	if err != nil || u.Scheme != "s3" || u.Host == "" || u.User != nil || u.RawQuery+u.Fragment != "" {
		return nil, errors.New("a backup is in a directory, or at s3://BUCKET/PREFIX")
	}
	return folder.NewBucket(folder.BucketConfig{
		URL: u, Endpoint: cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL")), Region: os.Getenv("AWS_REGION"),
		AccessKey: os.Getenv("AWS_ACCESS_KEY_ID"), SecretKey: os.Getenv("AWS_SECRET_ACCESS_KEY"), SessionToken: os.Getenv("AWS_SESSION_TOKEN"),
	})
}

// passphrase returns what protects the credentials of sources in a backup. The URL has been checked by connecting.
func (c Cluster) passphrase() string {
	configs, _ := c.configs()
	return cmp.Or(os.Getenv("HYADES_BACKUP_PASSPHRASE"), configs[0].Password)
}

func verified(ctx context.Context, place archive.Place, name string) (*archive.Manifest, error) {
	m, err := archive.Load(ctx, place, name)
	if err == nil {
		err = m.Verify(ctx, place)
	}
	return m, err
}

// Run writes one snapshot of the cluster.
func (c *BackupCommand) Run(ctx context.Context) error { return explain(ctx, c.run(ctx)) }

func (c *BackupCommand) run(ctx context.Context) error {
	started := time.Now()
	place, err := openPlace(c.Dest)
	if err != nil {
		return err
	}
	var base *archive.Manifest
	if c.Incremental {
		base, err = verified(ctx, place, "")
		if errors.Is(err, archive.ErrNone) {
			fmt.Fprintln(os.Stderr, "note: there is no earlier backup, so this one is full")
		} else if err != nil {
			return fmt.Errorf("cannot build on the latest backup, so make a full one: %w", err)
		}
	}
	conn, err := c.connect(ctx)
	if err != nil {
		return err
	}
	defer disconnect(conn)
	m, err := archive.Take(ctx, conn, place, base, c.passphrase())
	if err != nil {
		return err
	}
	_, own := m.Totals()
	fmt.Printf("backup %s has %s; wrote %s in %.1f s\n", m.Name, summary(m), humanize.Bytes(uint64(own)), time.Since(started).Seconds())
	if len(m.Definitions.Sources)+len(m.SealedVerifiers) > 0 && os.Getenv("HYADES_BACKUP_PASSPHRASE") == "" {
		fmt.Fprintln(os.Stderr, "note: the credentials of its sources and superusers are encrypted with this login's password; set HYADES_BACKUP_PASSPHRASE to choose another")
	}
	return nil
}

func summary(m *archive.Manifest) string {
	rows, _ := m.Totals()
	return fmt.Sprintf("%s in %s, as of %s", plural(rows, "row"), plural(int64(len(m.Tables)), "table"), m.Taken.Format(time.RFC3339))
}

// Run verifies a backup, and loads it in one commit.
func (c *RestoreCommand) Run(ctx context.Context) error { return explain(ctx, c.run(ctx)) }

func (c *RestoreCommand) run(ctx context.Context) error {
	started := time.Now()
	place, err := openPlace(c.Src)
	if err != nil {
		return err
	}
	m, err := verified(ctx, place, c.Name)
	if err != nil {
		return fmt.Errorf("cannot restore from %s: %w", c.Src, err)
	}
	if c.Check {
		fmt.Printf("backup %s is whole: %s\n", printable(m.Name), summary(m))
		return nil
	}
	conn, err := c.connect(ctx)
	if err != nil {
		return err
	}
	defer disconnect(conn)
	var passphrase string
	if !c.WithoutCredentials {
		passphrase = c.passphrase()
	}
	if err := m.Restore(ctx, conn, place, passphrase); err != nil {
		return err
	}
	fmt.Printf("restored %s, in %.1f s\n", summary(m), time.Since(started).Seconds())
	if c.WithoutCredentials && m.SealedVerifiers != nil {
		fmt.Fprintln(os.Stderr, "note: superusers other than admin, and roles whose password was the passphrase, have none until ALTER ROLE gives them one")
	}
	return nil
}
