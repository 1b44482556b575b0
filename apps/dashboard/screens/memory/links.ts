export const memoryLink = (storeId: string, memoryId: string): string => `/memory/${storeId}/memories/${memoryId}`;

export const folderLink = (storeId: string, folder: string): string =>
  `/memory/${storeId}${folder === '/' ? '' : `?folder=${encodeURIComponent(folder)}`}`;
