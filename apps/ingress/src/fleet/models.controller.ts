import { Controller, Get, Param, Req } from '@nestjs/common';
import type { FastifyRequest } from 'fastify';
import { Tenants } from '../admission/tenants';
import { Access } from '../http/access';
import { ModelCatalog } from './model-catalog';

@Controller('v1/models')
export class ModelsController {
  constructor(
    private readonly access: Access,
    private readonly catalog: ModelCatalog,
    private readonly tenants: Tenants,
  ) {}

  @Get()
  list(@Req() { headers }: FastifyRequest): object {
    const tenant = this.access.tenantOf(headers);
    const names = this.catalog.names.filter((name) => this.tenants.mayUse(tenant, this.catalog.resolve(name), name));
    return { object: 'list', data: names.map((name) => this.describe(name)) };
  }

  // A wildcard, since model names hold slashes.
  @Get('*')
  one(@Req() { headers }: FastifyRequest, @Param('*') name: string): object {
    this.tenants.checkModel(this.access.tenantOf(headers), this.catalog.resolve(name), name);
    return this.describe(name);
  }

  private describe(name: string): object {
    if (this.catalog.workflow(this.catalog.resolve(name)))
      return { id: name, object: 'model', created: 0, owned_by: 'turnout' };
    const { workers, largestContextTokens } = this.catalog.groupOf(this.catalog.resolve(name));
    return {
      id: name,
      object: 'model',
      created: Math.floor(workers[0].record.status_since_ms / 1000),
      owned_by: workers[0].snapshot?.runtime ?? 'turnout',
      max_model_len: largestContextTokens > 0 && largestContextTokens < Infinity ? largestContextTokens : undefined,
    };
  }
}
