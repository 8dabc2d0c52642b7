package management

import (
	"slices"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/httpapi/internal/rabbitjson"
)

// routes is all that is served, and to whom. The first match counts. A list that names
// no vhost holds those that the caller could name, and a session checks permissions.
func routes() []*route {
	return slices.Concat(brokerRoutes(), topologyRoutes(), clientRoutes(), accessRoutes(), lackingRoutes(), ownRoutes())
}

func brokerRoutes() []*route {
	return []*route{
		newRoute("GET overview", observers, overview),
		newRoute("GET version", members, fixed(rabbitjson.CompatibleVersion)),
		newRoute("GET whoami", members, whoami),
		newRoute("GET cluster-name", members, getClusterName),
		newRoute("PUT cluster-name", administrators, putClusterName),
		newRoute("GET global-parameters", policymakers, listGlobalParameters),
		newRoute("GET global-parameters/{name}", policymakers, getGlobalParameter),
		newRoute("PUT global-parameters/{name}", administrators, putGlobalParameter),
		newRoute("DELETE global-parameters/{name}", administrators, deleteGlobalParameter),
		newRoute("GET nodes", monitors, listNodes),
		newRoute("GET nodes/{node}", monitors, getNode),
		newRoute("GET feature-flags", members, fixed(featureFlags)),
		newRoute("PUT feature-flags/{name}/enable", administrators, enableFeatureFlag),

		newRoute("GET aliveness-test/{vhost}", members, checkServing),
		newRoute("GET healthchecks/node", members, checkServing),
		newRoute("GET health/checks/virtual-hosts", members, checkServing),
		newRoute("GET health/checks/is-in-service", members, checkServing),
		newRoute("GET health/checks/ready-to-serve-clients", members, checkServing),
		newRoute("GET health/checks/alarms", members, checkAlarms),
		newRoute("GET health/checks/local-alarms", members, checkLocalAlarms),
		newRoute("GET health/checks/node-is-quorum-critical", members, checkQuorum),
		newRoute("GET health/checks/below-node-connection-limit", members, checkDescriptors),
		newRoute("GET health/checks/port-listener/{port}", members, checkPort),
		newRoute("GET health/checks/protocol-listener/{protocol}", members, checkProtocols),
		newRoute("GET health/checks/protocol-listener/{protocol}/{variant}", members, checkProtocols),
		newRoute("GET health/checks/certificate-expiration/{within}/{unit}", members, checkCertificate),

		newRoute("GET definitions", administrators, exportDefinitions),
		newRoute("POST definitions", administrators, postDefinitions),
		newRoute("GET definitions/{vhost}", administrators, exportDefinitions),
		newRoute("POST definitions/{vhost}", administrators, postDefinitions),
	}
}

func topologyRoutes() []*route {
	return []*route{
		newRoute("GET queues", members, listQueues),
		newRoute("GET queues/detailed", members, listQueues),
		newRoute("GET queues/{vhost}", members, listQueues),
		newRoute("GET queues/{vhost}/{queue}", members, getQueue),
		newRoute("PUT queues/{vhost}/{queue}", members, inSession(putQueue)),
		newRoute("DELETE queues/{vhost}/{queue}", members, inSession(deleteQueue)),
		newRoute("DELETE queues/{vhost}/{queue}/contents", members, inSession(purgeQueue)),
		newRoute("POST queues/{vhost}/{queue}/get", members, inSession(getMessages)),
		newRoute("GET queues/{vhost}/{queue}/bindings", members, listBindingsTo),

		newRoute("GET exchanges", members, listExchanges),
		newRoute("GET exchanges/{vhost}", members, listExchanges),
		newRoute("GET exchanges/{vhost}/{exchange}", members, getExchange),
		newRoute("PUT exchanges/{vhost}/{exchange}", members, inSession(putExchange)),
		newRoute("DELETE exchanges/{vhost}/{exchange}", members, inSession(deleteExchange)),
		newRoute("POST exchanges/{vhost}/{exchange}/publish", members, inSession(publish)),
		newRoute("GET exchanges/{vhost}/{exchange}/bindings/source", members, listBindingsFrom),
		newRoute("GET exchanges/{vhost}/{destination}/bindings/destination", members, listBindingsTo),

		newRoute("GET bindings", members, listBindings),
		newRoute("GET bindings/{vhost}", members, listBindings),
		newRoute("GET bindings/{vhost}/e/{exchange}/q/{queue}", members, listBindingsBetween),
		newRoute("POST bindings/{vhost}/e/{exchange}/q/{queue}", members, inSession(postBinding)),
		newRoute("GET bindings/{vhost}/e/{exchange}/q/{queue}/{key}", members, getBinding),
		newRoute("DELETE bindings/{vhost}/e/{exchange}/q/{queue}/{key}", members, inSession(deleteBinding)),
		newRoute("GET bindings/{vhost}/e/{exchange}/e/{destination}", members, listBindingsBetween),
		newRoute("POST bindings/{vhost}/e/{exchange}/e/{destination}", members, inSession(postBinding)),
		newRoute("GET bindings/{vhost}/e/{exchange}/e/{destination}/{key}", members, getBinding),
		newRoute("DELETE bindings/{vhost}/e/{exchange}/e/{destination}/{key}", members, inSession(deleteBinding)),

		newRoute("GET policies", members, listPolicies),
		newRoute("GET policies/{vhost}", members, listPolicies),
		newRoute("GET policies/{vhost}/{name}", members, getPolicy),
		newRoute("PUT policies/{vhost}/{name}", policymakers, putPolicy),
		newRoute("DELETE policies/{vhost}/{name}", policymakers, deletePolicy),
	}
}

// clientRoutes also check whose a connection is: see owns and mayClose.
func clientRoutes() []*route {
	return []*route{
		newRoute("GET connections", observers, listConnections),
		newRoute("GET vhosts/{vhost}/connections", observers, listConnections),
		newRoute("GET connections/username/{user}", observers, listConnections),
		newRoute("DELETE connections/username/{user}", members, closeConnectionsOf),
		newRoute("GET connections/{connection}", observers, getConnection),
		newRoute("DELETE connections/{connection}", members, closeConnection),
		newRoute("GET connections/{connection}/channels", observers, listChannelsOf),
		newRoute("GET channels", observers, listChannels),
		newRoute("GET vhosts/{vhost}/channels", observers, listChannels),
		newRoute("GET channels/{channel}", observers, getChannel),
		newRoute("GET consumers", observers, listConsumers),
		newRoute("GET consumers/{vhost}", observers, listConsumers),
	}
}

func accessRoutes() []*route {
	return []*route{
		newRoute("GET vhosts", observers, listVHosts),
		newRoute("GET vhosts/{vhost}", administrators, getVHost),
		newRoute("PUT vhosts/{vhost}", administrators, putVHost),
		newRoute("DELETE vhosts/{vhost}", administrators, deleteVHost),
		newRoute("GET vhost-limits", observers, listLimits),
		newRoute("GET vhost-limits/{vhost}", observers, listLimits),
		newRoute("PUT vhost-limits/{vhost}/{limit}", administrators, putLimit),
		newRoute("DELETE vhost-limits/{vhost}/{limit}", administrators, deleteLimit),

		newRoute("GET users", administrators, listUsers),
		newRoute("GET users/without-permissions", administrators, listUsersWithoutPermissions),
		newRoute("POST users/bulk-delete", administrators, deleteUsers),
		newRoute("GET users/{user}", administrators, getUser),
		newRoute("PUT users/{user}", administrators, putUser),
		newRoute("DELETE users/{user}", administrators, deleteUser),

		newRoute("GET permissions", administrators, listGrants),
		newRoute("GET users/{user}/permissions", administrators, listGrants),
		newRoute("GET vhosts/{vhost}/permissions", administrators, listGrants),
		newRoute("GET permissions/{vhost}/{user}", administrators, getGrant),
		newRoute("PUT permissions/{vhost}/{user}", administrators, putGrant),
		newRoute("DELETE permissions/{vhost}/{user}", administrators, deleteGrant),

		newRoute("GET topic-permissions", administrators, listTopicGrants),
		newRoute("GET users/{user}/topic-permissions", administrators, listTopicGrants),
		newRoute("GET vhosts/{vhost}/topic-permissions", administrators, listTopicGrants),
		newRoute("GET topic-permissions/{vhost}/{user}", administrators, listTopicGrants),
		newRoute("PUT topic-permissions/{vhost}/{user}", administrators, putTopicGrant),
		newRoute("DELETE topic-permissions/{vhost}/{user}", administrators, deleteTopicGrants),
		newRoute("DELETE topic-permissions/{vhost}/{user}/{exchange}", administrators, deleteTopicGrant),
	}
}

// lackingRoutes are for what warren has none of, so that tools which look at everything go on.
func lackingRoutes() []*route {
	return []*route{
		newRoute("GET parameters", policymakers, listParameters),
		newRoute("GET parameters/{component}", policymakers, listParameters),
		newRoute("GET parameters/{component}/{vhost}", policymakers, listParameters),
		newRoute("GET parameters/{component}/{vhost}/{name}", policymakers, getParameter),
		newRoute("PUT parameters/{component}/{vhost}/{name}", policymakers, lacking(noParameters)),
		newRoute("DELETE parameters/{component}/{vhost}/{name}", policymakers, deleteParameter),

		newRoute("GET operator-policies", members, none),
		newRoute("GET operator-policies/{vhost}", members, none),
		newRoute("GET operator-policies/{vhost}/{name}", members, absent),
		newRoute("PUT operator-policies/{vhost}/{name}", administrators, lacking("warren has no operator policies: use a policy")),
		newRoute("DELETE operator-policies/{vhost}/{name}", administrators, absent),

		newRoute("GET user-limits", members, none),
		newRoute("GET user-limits/{user}", members, none),
		newRoute("PUT user-limits/{user}/{limit}", administrators, lacking("warren has limits for vhosts, not for users: see /api/vhost-limits")),
		newRoute("DELETE user-limits/{user}/{limit}", administrators, absent),

		newRoute("GET federation-links", monitors, none),
		newRoute("GET federation-links/{vhost}", monitors, none),
		newRoute("GET shovels", monitors, none),
		newRoute("GET shovels/{vhost}", monitors, none),
		newRoute("GET extensions", members, none),
		newRoute("GET deprecated-features", members, none),
		newRoute("GET deprecated-features/used", members, none),
	}
}

func ownRoutes() []*route {
	return []*route{
		newRoute("POST warren/login", members, issueTicket),
		newRoute("GET warren/policy-keys", members, fixed(core.PolicyKeys())),
		newRoute("GET warren/map/{vhost}", members, getMap),
		newRoute("POST warren/route/{vhost}/{exchange}", members, inSession(explainRoute)),
		newRoute("GET warren/trace/{vhost}", administrators, trace),
		newRoute("POST warren/import", administrators, importDefinitions),
		newRoute("POST warren/import/{vhost}", administrators, importDefinitions),
		newRoute("POST warren/adopt/{vhost}/{queue}", administrators, inSession(adopt)),
		newRoute("GET warren/backup", administrators, backup),

		newRoute("GET /metrics", monitors, serveMetrics),
		newRoute("GET /metrics/per-object", monitors, serveMetrics),
		newRoute("GET /debug/pprof", administrators, listProfiles),
		newRoute("GET /debug/pprof/{name}", administrators, getProfile),
	}
}
