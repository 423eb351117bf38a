import ts from 'typescript';
import { checkRequest } from '../../dist/library/draft.js';
import { inRoot, readJson } from '../../scripts/project.js';

// Each name is a promise to users. Add one on purpose, and describe it in docs/library.md.
const PUBLIC = {
  '.': {
    values: 'createTeardownClient',
    types:
      'Blocker Cause ConnectOptions DeleteRequest FollowOptions Impact ObjectRef Outcome Receipt Refusal Report Signals TeardownClient TeardownHandle TeardownPlan',
  },
  './worker': { values: 'createWorkerOptions', types: 'TeardownWorkerOptions' },
  './workflows': {
    values: 'cleanup executeTeardown notify planPage prune replace teardown zombieSweep',
    types: 'ChildOptions CleanupInput',
  },
  './prune': {
    values: 'DEFAULT_THRESHOLD deletePlanned draftPrune troubleIn',
    types: 'Deletion Desire Findings Listing Mandate Progress PruneProvider Resource Threshold',
  },
};

const { exports } = readJson('package.json');
const declarationsOf = (entry) => inRoot(exports[entry].replace(/\.js$/, '.d.ts'));

test('the package has these entry points and no others', () => {
  expect(Object.keys(exports).sort()).toEqual(
    [...Object.keys(PUBLIC), './config.schema.json', './package.json'].sort(),
  );
});

test.each(Object.entries(PUBLIC))('%s exports exactly its public names', async (entry, { values, types }) => {
  expect(Object.keys(await import(inRoot(exports[entry]))).sort()).toEqual(values.split(' '));

  // Names need only our own files, and reading the dependencies' types takes seconds.
  const options = { noLib: true, types: [], moduleResolution: ts.ModuleResolutionKind.Classic };
  const program = ts.createProgram([declarationsOf(entry)], options);
  const checker = program.getTypeChecker();
  const module = checker.getSymbolAtLocation(program.getSourceFile(declarationsOf(entry)));
  const declared = checker.getExportsOfModule(module).map(({ name }) => name);
  expect(declared.sort()).toEqual(`${values} ${types}`.split(' ').sort());
});

test.each([
  [{ targets: ['configmaps'], all: true, namepsace: 'shop' }, /Unrecognized key: "namepsace"/],
  [{ targets: ['configmaps'], selector: ' ' }, /selector: It is empty/],
  [{ targets: ['configmaps'], selector: 'app=x', namespace: '' }, /namespace: It is empty/],
  [{ targets: ['configmaps'], selector: 'app=x', all: true }, /all cannot be combined with selector/],
  [{ targets: ['configmaps'], all: true, namespace: 'shop', allNamespaces: true }, /allNamespaces cannot be combined/],
  [{ targets: ['configmaps'], all: 'false' }, /all: .*expected boolean/],
  [{ targets: [] }, /Name a target/],
  [{ targets: 'namespace/shop' }, /targets: .*expected array/],
  [{ targets: ['namespace/shop'], maxObjects: 0 }, /maxObjects/],
  [{ targets: ['namespace/shop'], stuckAfter: '0s' }, /stuckAfter: It is not a duration/],
  [{ targets: ['pvc/data'], releaseFinalizers: ['kubernetes.io/pvc-protection'] }, /releaseFinalizers\.0: /],
  [undefined, /expected object/],
])('the request %j is turned down', (request, message) => {
  expect(() => checkRequest(request)).toThrow(message);
});
