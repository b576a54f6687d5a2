import { LimitWarnings } from './limit-warnings';
import { Limits } from './limits';
import { ADMISSION_PROVIDER } from './open-admission';
import { TenantUsage } from './tenant-usage';
import { Tenants } from './tenants';
import { UpstreamLimits } from './upstream-limits';

export const ADMISSION_PROVIDERS = [ADMISSION_PROVIDER, Limits, LimitWarnings, Tenants, TenantUsage, UpstreamLimits];
