// Sphinx's search weights, with the API reference ranked after all other pages.
var Scorer = {
  score(result) {
    const page = result[0];
    const score = result[4];
    return page === "book/api" ? score - 100 : score;
  },
  objNameMatch: 11,
  objPartialMatch: 6,
  objPrio: { 0: 15, 1: 5, 2: -5 },
  objPrioDefault: 0,
  title: 15,
  partialTitle: 7,
  term: 5,
  partialTerm: 2,
};
