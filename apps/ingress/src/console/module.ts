import { ConsoleDataController } from './console-data.controller';
import { ConsolePageController } from './console-page.controller';
import { Overviews } from './overview';
import { ReplicaReports } from './replica-reports';
import { RequestLog } from './request-log';
import { TrafficLog } from './traffic-log';

export const CONSOLE_CONTROLLERS = [ConsoleDataController, ConsolePageController];
export const CONSOLE_PROVIDERS = [Overviews, ReplicaReports, RequestLog, TrafficLog];
