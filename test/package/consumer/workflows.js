export * from 'durable-teardown/workflows';
export { executeTeardown as runOne } from 'durable-teardown/workflows';
