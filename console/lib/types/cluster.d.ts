import type { Partition } from './topics.js';

export interface Group {
  name: string;
  state: string;
  members: number | null;
  topics: number | null;
  lag: number | null;
  partial: boolean;
}

export interface GroupDetail {
  name: string;
  state: string;
  assignor: string | null;
  coordinator: number | null;
  lag: number | null;
  partial: boolean;
  members: { id: string; instance: string | null; client_id: string; host: string; partitions: number }[];
  partitions: {
    topic: string;
    partition: number;
    committed: number | null;
    end_offset: number | null;
    lag: number | null;
    member: string | null;
  }[];
}

export interface ClusterNode {
  id: number;
  roles: string[];
  state: string;
  draining: boolean;
  quorum: string | null;
  address: string | null;
  rack: string | null;
  leaders: number;
  replicas: number;
  in_sync: number;
}

export interface Cluster {
  cluster_id: string | null;
  node_id: number;
  leader: number | null;
  stale: boolean;
  term: number;
  voters: number[];
  nodes: ClusterNode[];
  partitions: { total: number; offline: number; below_minimum: number; under_replicated: number; moving: number };
  warnings: string[];
}

export interface PartitionMap {
  brokers: { id: number; address: string }[];
  topics: { name: string; partitions: Partition[] }[];
}
