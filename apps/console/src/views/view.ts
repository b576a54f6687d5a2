import type { Overview } from '@turnout/protocol';
import type { AdminApi } from '../data/api';

export interface ViewProps {
  readonly api: AdminApi;
  readonly overview: Overview;
}
