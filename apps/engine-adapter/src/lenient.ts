/** Fields of an engine's or provider's reply. One that is absent, null or of another type reads as undefined. */

import { z } from 'zod';

export const text = z.string().optional().catch(undefined);
export const count = z.number().positive().optional().catch(undefined);
export const flag = z.boolean().optional().catch(undefined);
