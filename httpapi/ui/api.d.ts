// The parts of the broker's answers that the page reads.

type Json = string | number | boolean | null | Json[] | Table;
type Table = { [name: string]: Json };

type Counter = 'publish' | 'publish_in' | 'publish_out' | 'deliver_get' | 'ack' | 'redeliver' | 'drop_unroutable';
type Stats = { [C in Counter]?: number } & { [C in Counter as `${C}_details`]?: { rate: number } };
interface Counted { message_stats?: Stats }
interface Named { name: string; vhost: string }
interface Paged<T> { items: T[]; page: number; page_size: number; page_count: number; filtered_count: number }

interface Ticket { token: string; name: string; tags: string[] }
type Role = 'management' | 'policymaker' | 'monitoring' | 'administrator';

interface Depth { messages: number; messages_ready: number; messages_unacknowledged: number; messages_delayed: number }

interface Overview extends Counted {
  cluster_name: string;
  warren_version: string;
  object_totals: Record<'queues' | 'exchanges' | 'connections' | 'channels' | 'consumers', number>;
  queue_totals: Depth;
  unattended_queues: number;
  blocked_connections: number;
  alarms: string[];
  listeners?: { protocol: string; ip_address: string; port: number }[];
}

interface BrokerNode {
  name: string;
  running: boolean;
  role: string;
  lag: number;
  address: string;
  uptime: number;
  mem_used: number;
  mem_limit: number;
  mem_alarm: boolean;
  disk_free: number;
  disk_free_limit: number;
  disk_free_alarm: boolean;
  fd_used: number;
  fd_total: number;
}

interface Declared extends Named, Counted { type: string; durable: boolean; auto_delete: boolean; arguments: Table; policy?: string | null }
interface Exchange extends Declared { internal: boolean }
interface Queue extends Declared, Depth {
  exclusive: boolean;
  consumers: number;
  message_bytes: number;
  dead_letter_exchange?: string | null;
  effective_policy_definition?: Table;
  consumer_details?: Consumer[];
}

interface Target { destination: string; destination_type: string }
interface Binding extends Target { vhost: string; source: string; routing_key: string; arguments: Table; properties_key: string }

interface Connection extends Named, Counted {
  user: string;
  protocol: string;
  state: string;
  channels: number;
  ssl: boolean;
  auth_mechanism: string;
  timeout: number;
  connected_at: number;
  client_properties: Table;
}

interface Channel extends Named, Counted {
  number: number;
  user: string;
  confirm: boolean;
  transactional: boolean;
  prefetch_count: number;
  consumer_count: number;
  messages_unacknowledged: number;
  connection_details: { name: string };
}

interface Consumer {
  consumer_tag: string;
  queue: Named;
  channel_details: { connection_name?: string; number?: number; user?: string };
  ack_required: boolean;
  exclusive: boolean;
  active: boolean;
  prefetch_count: number;
}

interface User { name: string; tags: string[]; password_hash: string; hashing_algorithm: string }
interface Permission { user: string; vhost: string; configure: string; write: string; read: string }
interface TopicPermission { user: string; vhost: string; exchange: string; write: string; read: string }
interface VHost { name: string; description: string; tags: string[]; default_queue_type: string; messages?: number }
interface VHostLimits { vhost: string; value: Record<string, number | undefined> }
interface Policy extends Named { pattern: string; 'apply-to': string; priority: number; definition: Table }
interface Imported { counts: Record<string, number>; skipped: { entry: string; reason: string }[] }

interface Topology {
  exchanges: { name: string; type: string; alternate?: string | null; rate_in: number; rate_dropped: number }[];
  queues: { name: string; type: string; messages: number; consumers: number; rate_in: number; rate_out: number; dead_letter_exchange?: string | null }[];
  edges: (Target & { source: string; keys: string[]; bindings: number; rate: number | null })[];
  total_exchanges: number;
  total_queues: number;
}

interface Verdict extends Target { routing_key: string; arguments: Table; why: string }
interface Hop { exchange: string; type: string; bindings: number; note: string; matched: Verdict[]; missed: Verdict[] }
interface Explanation { queues: string[]; refusal: string; hops: Hop[] }

interface Traced {
  at: string;
  event: string;
  exchange: string;
  routing_key: string;
  queues: string[];
  user: string;
  connection: string;
  redelivered: boolean;
  properties: { headers?: Table } & Table;
  payload: string;
  payload_encoding: string;
  payload_bytes: number;
  missed: number;
}

type Browsed = { id: string; state: string; exchange: string; key: string; headers: Table; body?: string; body_base64?: string } & Table;

// Newer than TypeScript's es2023 library.
interface JSON {
  parse(text: string, reviver: (key: string, value: Json, context: { source: string }) => unknown): Json;
  rawJSON(text: string): Json;
}
