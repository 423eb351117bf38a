import { isDeepStrictEqual } from 'node:util';
import { code, link, paragraphs, plain, table } from './markdown.js';

const HEAD = ['Key', 'Type', 'Default', 'Meaning'];
const TYPE_NAMES = { string: 'text', integer: 'whole number', boolean: 'boolean', number: 'number', object: 'mapping' };
const WRITTEN_OUT = 'written out';

const alternativesOf = (schema) => (schema.oneOf ?? schema.anyOf)?.flatMap(alternativesOf) ?? [schema];
const defaultsIn = (field) => field && [field.default, ...Object.values(field.properties ?? {}).map(defaultsIn)];

/** The value that tells one form of a mapping from the others, such as `prune` in `type: prune`. */
const tagOf = (form) => Object.values(form.properties).find((field) => field.const !== undefined)?.const;

function typeOf(schema) {
  const alternatives = alternativesOf(schema);
  if (alternatives.length > 1) return [...new Set(alternatives.map(typeOf))].join(' or ');
  if (schema.const !== undefined) return code(schema.const);
  if (schema.enum) return schema.enum.map(code).join(', ');
  if (schema.type === 'array') return `list of ${typeOf(schema.items).replace(/^mapping$/, 'mappings')}`;
  return TYPE_NAMES[schema.type] ?? 'anything';
}

function defaultOf(schema) {
  if (schema.default === undefined || isDeepStrictEqual(schema.default, {})) return '';
  const values = [schema.default].flat().map((value) => (typeof value === 'object' ? JSON.stringify(value) : value));
  return values.map(code).join(', ');
}

/** One row for each key, nested ones by their path. A mapping with several forms adds a section for each form. */
function rowsOf({ properties, required = [] }, path, sections) {
  return Object.entries(properties).flatMap(([key, field]) => {
    // A key that must be absent.
    if (field.not) return [];
    const forms = alternativesOf(field.items ?? field).filter((form) => form.properties);
    const row = [code(`${path}${key}`), typeOf(field), required.includes(key) ? 'required' : defaultOf(field)];
    const meaning = plain(field.description ?? '');
    if (forms.length > 1) return [[...row, `${meaning} One of: ${linkForms(key, forms, sections)}.`.trim()]];
    const nested = forms.flatMap((form) => rowsOf(form, `${path}${key}${field.items ? '[]' : ''}.`, sections));
    return [[...row, meaning], ...nested];
  });
}

/** A preset takes the keys of a rule that is written out. Only those with a default of its own are repeated. */
function describeForm(key, form, general, sections) {
  const isInherited = (name) =>
    general &&
    form !== general &&
    form.properties[name].const === undefined &&
    isDeepStrictEqual(defaultsIn(form.properties[name]), defaultsIn(general.properties[name]));
  const inherited = Object.keys(form.properties).filter(isInherited);
  const properties = Object.fromEntries(Object.entries(form.properties).filter(([name]) => !isInherited(name)));
  return paragraphs(
    table(HEAD, rowsOf({ ...form, properties }, '', sections)),
    inherited.length > 0 &&
      `These are optional here, and mean the same as when ${link(`${key}: ${WRITTEN_OUT}`, WRITTEN_OUT)}: ${inherited.map(code).join(', ')}.`,
  );
}

/** Adds the forms that no earlier key had, and returns links to them all. */
function linkForms(key, forms, sections) {
  const general = forms.find((form) => !tagOf(form));
  const ordered = general ? [general, ...forms.filter((form) => form !== general)] : forms;
  const links = ordered.map((form) => {
    const tag = tagOf(form);
    const heading = `${key}: ${tag ?? WRITTEN_OUT}`;
    const known = sections.find((section) => section.heading === heading);
    if (known && !isDeepStrictEqual(known.form, form)) throw new Error(`Two forms share the heading "${heading}"`);
    if (!known) {
      const section = { heading, form };
      sections.push(section);
      section.text = describeForm(key, form, general, sections);
    }
    return link(heading, tag ? code(tag) : WRITTEN_OUT);
  });
  return links.join(', ');
}

export function configReference(schema) {
  const sections = [];
  const keys = Object.entries(schema.properties).map(([key, field]) => {
    const before = sections.length;
    const rows = rowsOf({ ...schema, properties: { [key]: field } }, '', sections);
    const forms = sections.slice(before).flatMap(({ heading, text }) => [`### ${heading}`, text]);
    if (rows.length === 1 && forms.length === 0) return { overview: rows[0], body: [] };
    return {
      overview: [link(key, code(key)), typeOf(field), '', plain(field.description ?? '')],
      body: [`## ${key}`, table(HEAD, rows), ...forms],
    };
  });
  return paragraphs(
    '# Config reference',
    '`npm run docs` generates this page from the schema. [Config](config.md) says how a file is found and checked, and how durations are written. A nested key that is `required` is needed only where its parent is given.',
    table(
      HEAD,
      keys.map(({ overview }) => overview),
    ),
    keys.flatMap(({ body }) => body),
  );
}
