import type { Client } from '@temporalio/client';
import type { Impact } from '../model/impact/impact.js';
import type { Unverified } from '../model/kubernetes/failures.js';
import type { ObjectRef } from '../model/kubernetes/objects.js';
import type { Refusal } from '../model/plan/guards.js';
import type { Leftover, Report } from '../model/report/report.js';

/** Which Temporal namespace and which cluster to work with. */
export interface ConnectOptions {
  /** It must use Temporal's default data converter, as workers and the command do. */
  client: Client;
  /** The config file. By default `TEARDOWN_CONFIG`, or none. */
  config?: string;
  /** By default the kubeconfig is found as kubectl finds it, and then the pod's service account is tried. */
  kubeconfig?: string;
  context?: string;
}

/** The arguments and flags of `teardown delete`. */
export interface DeleteRequest {
  /** As for kubectl: `['namespace/shop']`, or `['configmaps']` with `selector` or `all`. */
  targets?: string[];
  /** Each as NAME or NAMESPACE/NAME. */
  helmReleases?: string[];
  /** `false` skips the releases' hooks. */
  hooks?: boolean;
  includeCrds?: boolean;
  includeClaims?: boolean;
  /** The kubeconfig's name for the cluster. */
  wholeCluster?: string;
  except?: string[];
  namespace?: string;
  allNamespaces?: boolean;
  selector?: string;
  all?: boolean;
  maxObjects?: number;
  overrideKeepMarkers?: boolean;
  includeDependants?: boolean;
  allowUnverified?: boolean;
  allowOutsideUsers?: boolean;
  keepData?: boolean;
  /** No progress for this long means blocked, such as `'2m'`. */
  stuckAfter?: string;
  /** Once stuck, these are removed without their cleanup, and the teardown ends `forced`. */
  releaseFinalizers?: string[];
}

/** What a teardown would delete. Nothing changes before `start`, and nothing outside these UIDs is ever a target. */
export interface TeardownPlan {
  readonly id: string;
  /** In the order in which they go. */
  readonly waves: { name: string; objects: ObjectRef[] }[];
  /** The data and the things outside the cluster that it destroys or keeps. */
  readonly impact: Impact;
  /** The Helm hooks that it runs, in order. */
  readonly hooks: { event: 'pre-delete' | 'post-delete'; kind: string; namespace?: string; name: string }[];
  /** What a whole cluster keeps, and why. */
  readonly stays: { object: ObjectRef; why: string }[];
  /** What stays, and existed only for what goes. */
  readonly leftovers: Leftover[];
  /** With any of these, `start` changes nothing and the outcome is `refused`. */
  readonly refusals: Refusal[];
  readonly warnings: string[];
  readonly unverified: Unverified[];
  /** Starts this plan. If a teardown of the same targets is open, it attaches to that one and its plan instead. */
  start(): Promise<TeardownHandle>;
}

interface Attribution {
  reason?: string;
  /** For the receipt. By default user@host. */
  by?: string;
}

/** The input of each signal. */
export interface Signals {
  retry: Attribution;
  release: Attribution & { reason: string } & ({ finalizer: string; uid?: string } | { podUid: string });
  skip: Attribution & { reason: string; uid?: string };
  approve: Attribution & { plan: string };
  abort: Attribution;
}

export interface FollowOptions {
  /** Stops following, and leaves the teardown running. */
  signal?: AbortSignal;
}

export interface TeardownHandle {
  readonly id: string;
  /** Where it stands. This needs no worker. */
  status(): Promise<Report>;
  /** The report now and after each change, ending with the final one. Outages of Temporal are sat out. */
  follow(options?: FollowOptions): AsyncGenerator<Report, void>;
  /** The final report. Every outcome is a result, and none is thrown. */
  result(options?: FollowOptions): Promise<Report>;
  /** A release or skip reaches no blocker that is newer than the last report from this handle. */
  signal<Name extends keyof Signals>(name: Name, input: Signals[Name]): Promise<{ accepted: boolean; message: string }>;
}

export interface TeardownClient {
  /** Reads the cluster and checks the guards, the caller's rights included. It changes nothing. */
  plan(request: DeleteRequest): Promise<TeardownPlan>;
  /** Any teardown that `teardown list` shows, whoever started it. */
  get(id: string): TeardownHandle;
  /** Closes the connections to Kubernetes. The Temporal client stays open. */
  close(): void;
}
