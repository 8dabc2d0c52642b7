package warren

import (
	"context"
	"errors"
	"fmt"

	"github.com/warrenmq/warren/cluster"
	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/store/journal"
)

type passwordReset struct {
	User, Password string
	Administrator  bool
}

// ResetPassword sets a user's password without a login, making the user, as an
// administrator, if there is none. A single node must be stopped. A cluster, given
// by Peers and ClusterSecret, must be running.
func ResetPassword(ctx context.Context, config Config, user, password string, administrator bool) error {
	if password == "" {
		return errors.New("the password is empty")
	}
	if config.Peers != "" {
		admin, err := cluster.NewAdmin(config.Peers, config.ClusterSecret)
		if err != nil {
			return fmt.Errorf("--peers: %w", err)
		}
		_, err = passwordService.call(ctx, admin.DialLeader, passwordReset{user, password, administrator})
		return err
	}
	options := config.coreOptions()
	if err := config.checkSingle(); err != nil {
		return err
	}
	if !journal.Exists(options.Log) {
		return fmt.Errorf("%s holds no broker's data: check --data-dir", options.Log.Dir)
	}
	options.DefaultUser, options.DefaultPassword = user, password // a repair may have left no user at all
	broker, err := core.Open(options)
	if err != nil {
		return err
	}
	return errors.Join(broker.ResetPassword(user, password, administrator), broker.Close())
}
