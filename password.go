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

type resetOutcome struct{ Created bool }

// ResetPassword sets a user's password without a login, making the user, as an
// administrator, if there is none. A single node must be stopped. A cluster, given
// by Peers and ClusterSecret, must be running.
func ResetPassword(ctx context.Context, config Config, user, password string, administrator bool) (created bool, err error) {
	if password == "" {
		return false, errors.New("the password is empty")
	}
	if config.Peers != "" {
		admin, err := cluster.NewAdmin(config.Peers, config.ClusterSecret)
		if err != nil {
			return false, fmt.Errorf("--peers: %w", err)
		}
		outcome, err := passwordService.call(ctx, admin.DialLeader, passwordReset{user, password, administrator})
		return outcome.Created, err
	}
	options := config.coreOptions()
	if cluster.IsMember(options.Log.Dir) {
		return false, fmt.Errorf("%s belongs to a node of a cluster: with the cluster running, give --peers and its secret", options.Log.Dir)
	}
	if !journal.Exists(options.Log) {
		return false, fmt.Errorf("%s holds no broker's data: check --data-dir", options.Log.Dir)
	}
	options.DefaultUser, options.DefaultPassword = user, password // a repair may have left no user at all
	broker, err := core.Open(options)
	if err != nil {
		return false, err
	}
	created, err = broker.ResetPassword(user, password, administrator)
	return created, errors.Join(err, broker.Close())
}
