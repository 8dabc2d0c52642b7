package rabbitjson

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"math"
	"strings"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/auth"
)

// User is a user's JSON form.
type User struct {
	Name         string   `json:"name"`
	PasswordHash string   `json:"password_hash"`
	Algorithm    string   `json:"hashing_algorithm"`
	Tags         []string `json:"tags"`
	Limits       struct{} `json:"limits"`
}

// A PBKDF2 hash starts with its count of iterations, so that it survives tools that
// keep only the fields that RabbitMQ has.
const iterationBytes = 4

// ShowUser returns a user's JSON form.
func ShowUser(u core.UserSpec) User {
	data := u.Hash.Data
	if u.Hash.Algorithm == auth.PBKDF2SHA256 && len(data) > 0 {
		data = append(binary.BigEndian.AppendUint32(nil, uint32(u.Hash.Iterations)), data...)
	}
	return User{Name: u.Name, PasswordHash: base64.StdEncoding.EncodeToString(data), Algorithm: cmp.Or(u.Hash.Algorithm, auth.RabbitSHA256), Tags: NotNil(u.Tags)}
}

// NotNil makes an empty list come out as [], not as null.
func NotNil[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}

// Algorithm returns the full name of a user's hashing algorithm.
func Algorithm(o *Object) string {
	name := cmp.Or(o.Word("hashing_algorithm"), auth.RabbitSHA256)
	if name == "sha256" || name == "sha512" || name == "md5" {
		return "rabbit_password_hashing_" + name
	}
	return name
}

// ReadHash reads a user's hash, or else its password, which is slow to hash.
func ReadHash(o *Object) (hash auth.Hash, password string) {
	password, algorithm := o.Text("password"), Algorithm(o)
	data, err := base64.StdEncoding.DecodeString(strings.TrimSpace(o.Text("password_hash")))
	switch {
	case err != nil:
		o.Fail(`"password_hash" is not base64`)
		return hash, ""
	case len(data) == 0:
		return hash, password
	case password != "":
		o.Fail(`give "password" or "password_hash", not both`)
	}
	hash = auth.Hash{Algorithm: algorithm, Data: data}
	if algorithm == auth.PBKDF2SHA256 && len(data) > iterationBytes {
		hash.Iterations, hash.Data = int(min(binary.BigEndian.Uint32(data), math.MaxInt32)), data[iterationBytes:]
	}
	if err := hash.Validate(); err != nil {
		o.Fail(`"password_hash": %v`, err)
	}
	return hash, ""
}

// Grant is the JSON form of a user's permissions in a vhost.
type Grant struct {
	User  string `json:"user"`
	VHost string `json:"vhost"`
	auth.Permissions
}

// ShowGrant returns a grant's JSON form.
func ShowGrant(g core.Grant) Grant { return Grant{g.User, g.VHost, g.Permissions} }

// ReadPermissions reads the three patterns.
func ReadPermissions(o *Object) auth.Permissions {
	o.Need("configure", "write", "read")
	return auth.Permissions{Configure: o.Text("configure"), Write: o.Text("write"), Read: o.Text("read")}
}

// TopicGrant is the JSON form of a user's permissions on a topic exchange.
type TopicGrant struct {
	User     string `json:"user"`
	VHost    string `json:"vhost"`
	Exchange string `json:"exchange"`
	Write    string `json:"write"`
	Read     string `json:"read"`
}

// ShowTopicGrant returns a topic grant's JSON form.
func ShowTopicGrant(g core.TopicGrant) TopicGrant {
	return TopicGrant{g.User, g.VHost, g.Exchange, g.Write, g.Read}
}

// ReadTopicGrant reads an exchange and the two patterns.
func ReadTopicGrant(o *Object, user, vhost string) core.TopicGrant {
	o.Need("exchange", "write", "read")
	return core.TopicGrant{User: user, VHost: vhost, Exchange: o.Short("exchange"), Write: o.Text("write"), Read: o.Text("read")}
}
