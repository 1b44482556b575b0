import {
  applyDecorators,
  createParamDecorator,
  Delete,
  Get,
  HttpCode,
  Post,
  Put,
  type StreamableFile,
} from '@nestjs/common';
import { RouteConfig } from '@nestjs/platform-fastify';
import type { FastifyRequest } from 'fastify';
import { api, type Api, type ReplyOf, type Route } from '#protocol';
import type { Caller } from '#store';
import type { Call } from './call.ts';

declare module 'fastify' {
  interface FastifyContextConfig {
    route?: Route;
  }
  interface FastifyRequest {
    caller?: Caller;
    call?: unknown;
  }
}

const METHODS = { GET: Get, POST: Post, PUT: Put, DELETE: Delete };

const TheCall = createParamDecorator((_data, context) => context.switchToHttp().getRequest<FastifyRequest>().call);

type Handler<Name extends keyof Api> = (call: Call<Name>) => Promise<ReplyOf<Api[Name]> | StreamableFile>;

/** Makes a method serve a route of the table. It gets the validated call, and must return the reply that the table declares. */
export function Serves<Name extends keyof Api>(name: Name) {
  const route: Route = api[name];
  return <Method extends Handler<Name>>(
    target: object,
    key: string,
    descriptor: TypedPropertyDescriptor<Method>,
  ): void => {
    TheCall()(target, key, 0);
    applyDecorators(METHODS[route.method](route.path), HttpCode(200), RouteConfig({ route }))(target, key, descriptor);
  };
}
