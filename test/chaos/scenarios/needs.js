// What a cleanup has to achieve before its finalizer may go. `isMet` gets the object as it was at the release.

export const isGone = ({ metadata: { uid, name } }) => ({ what: `${name} is gone`, uid, isMet: (object) => !object });

export const hasLost = ({ metadata: { uid, name } }, what, isThere) => ({
  what: `${name} has lost ${what}`,
  uid,
  isMet: (object) => !object || !isThere(object),
});

export const leftAws = (account, principal) => ({ what: `the IAM principal ${principal} is gone`, account, principal });
