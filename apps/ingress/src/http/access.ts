import { Injectable } from '@nestjs/common';
import { DEFAULT_TENANT } from '@turnout/admission';
import { type Config, resolveKey } from '@turnout/config';
import { GatewayError, UsageError } from '@turnout/protocol';
import { ServiceContext } from '@turnout/service';
import { hash } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { checkOriginAndHost, isLoopback } from './origins';

interface Keys {
  readonly tenantsByDigest: ReadonlyMap<string, string>;
  readonly adminDigest: string | undefined;
}

/** Who may call what. Keys are compared by digest, so the time taken says nothing of how much of one was right. */
@Injectable()
export class Access {
  private readonly keys: () => Keys;

  constructor(private readonly context: ServiceContext) {
    this.keys = context.config.derive(digestKeys);
  }

  /** For inference routes. Null while inference is open. */
  tenantOf(headers: IncomingHttpHeaders): string | null {
    const { tenantsByDigest } = this.keys();
    if (tenantsByDigest.size === 0) {
      this.checkOpenRoute(headers);
      return null;
    }
    const digests = presentedDigests(headers);
    for (const digest of digests) {
      const tenant = tenantsByDigest.get(digest);
      if (tenant !== undefined) return tenant;
    }
    const problem = digests.length > 0 ? 'the API key is not valid' : 'an API key is required';
    throw new GatewayError('invalid_api_key', `${problem}; send it as "Authorization: Bearer KEY" or "x-api-key"`);
  }

  checkAdmin(headers: IncomingHttpHeaders): void {
    const { tenantsByDigest, adminDigest } = this.keys();
    if (adminDigest === undefined) {
      if (tenantsByDigest.size === 0 && isLoopback(this.context.config.current.host))
        return this.checkOpenRoute(headers);
      throw new GatewayError('forbidden', 'admin routes are closed until the gateway is given --admin-key');
    }
    const digests = presentedDigests(headers);
    if (digests.includes(adminDigest)) return;
    if (digests.some((digest) => tenantsByDigest.has(digest))) {
      throw new GatewayError('forbidden', 'this route takes the admin key, not an inference key');
    }
    throw new GatewayError('invalid_api_key', 'this route needs the admin key');
  }

  /** Such a key never goes upstream. */
  isGatewayKey(key: string): boolean {
    const { tenantsByDigest, adminDigest } = this.keys();
    return tenantsByDigest.has(digestOf(key)) || digestOf(key) === adminDigest;
  }

  checkOpenRoute(headers: IncomingHttpHeaders): void {
    checkOriginAndHost(headers, this.context.config.current);
  }
}

const digestOf = (key: string): string => hash('sha256', key, 'base64');

function presentedDigests({ authorization, 'x-api-key': apiKey }: IncomingHttpHeaders): string[] {
  const keys = [authorization && /^bearer +(\S+)$/i.exec(authorization)?.[1], apiKey];
  return keys.filter((key): key is string => typeof key === 'string' && key !== '').map(digestOf);
}

function digestKeys(config: Config): Keys {
  const adminDigest = config.admin_key && digestOf(config.admin_key);
  const tenantsByDigest = new Map<string, string>();
  const previous = config.tenants.map(({ id, previous_api_key, previous_api_key_env }) => ({
    id,
    api_key: previous_api_key,
    api_key_env: previous_api_key_env,
  }));
  for (const tenant of [{ id: DEFAULT_TENANT, api_key: config.api_key }, ...config.tenants, ...previous]) {
    const key = resolveKey(tenant, `the tenant ${tenant.id}`);
    if (key === undefined) continue;
    const digest = digestOf(key);
    const other = digest === adminDigest ? 'the admin key' : tenantsByDigest.get(digest);
    if (other !== undefined && other !== tenant.id)
      throw new UsageError(`the tenant ${tenant.id} shares its key with ${other}`);
    tenantsByDigest.set(digest, tenant.id);
  }
  return { tenantsByDigest, adminDigest };
}
