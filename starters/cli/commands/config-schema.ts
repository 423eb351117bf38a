import { configJsonSchema } from '../../../model/config/config.js';
import { print } from '../output.js';

export async function run(): Promise<number> {
  await print('json', configJsonSchema(), () => []);
  return 0;
}
