// Temporal's declarations import types that `ms` does not expose. With this, skipLibCheck can stay off for ours.
declare module 'ms' {
  export type StringValue = string;
}
