import { DEFAULT_TENANT } from '@turnout/admission';
import { Injectable } from '@nestjs/common';
import type { TenantConfig } from '@turnout/config';
import { GatewayError, matchesPattern } from '@turnout/protocol';
import { ServiceContext } from '@turnout/service';

/** What each tenant may do. While inference is open, every caller counts as the default tenant. */
@Injectable()
export class Tenants {
  private readonly byId: () => ReadonlyMap<string, TenantConfig>;

  constructor({ config }: ServiceContext) {
    this.byId = config.derive(({ tenants }) => new Map(tenants.map((tenant) => [tenant.id, tenant])));
  }

  /** Who stands in a queue. */
  identify(tenantId: string | null): { tenant: string; priority: number } {
    const tenant = tenantId ?? DEFAULT_TENANT;
    return { tenant, priority: this.byId().get(tenant)?.priority ?? 0 };
  }

  /** `asked` is the client's name for `model`. Allowing either is enough. */
  mayUse(tenantId: string | null, model: string, asked = model): boolean {
    const allowed = tenantId === null ? undefined : this.byId().get(tenantId)?.allowed_models;
    return allowed?.some((pattern) => matchesPattern(pattern, model) || matchesPattern(pattern, asked)) ?? true;
  }

  mayUseProviders(tenantId: string | null): boolean {
    return tenantId === null || this.byId().get(tenantId)?.allow_providers !== false;
  }

  checkModel(tenantId: string | null, model: string, asked = model): void {
    if (this.mayUse(tenantId, model, asked)) return;
    const message = `the tenant ${tenantId} may not use the model ${JSON.stringify(asked)}; see GET /v1/models`;
    throw new GatewayError('forbidden', message, { param: 'model' });
  }
}
