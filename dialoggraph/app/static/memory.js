// The dialogs of this tab. They are kept in its session storage, so a reload keeps them and another tab has its own.

const PAGE_OF_PHOTOS = 12;

// A turn is [question, answer]. `question` is the model's open one: undefined if not yet known, null if it has none.
const newSearch = () => ({ description: "", turns: [], question: undefined, count: PAGE_OF_PHOTOS, closer: false });

// `chats` holds a { caption, turns } for each photo's key, and a turn is { question, reply, correction }.
const memory = JSON.parse(sessionStorage.getItem(location.pathname)) ?? { search: newSearch(), photo: null, chats: {} };

function remember() {
  sessionStorage.setItem(location.pathname, JSON.stringify(memory));
}
