module.exports = function (doc, ns, change) {
  if (doc.hidden) return false;
  doc.name = doc.first + " " + doc.last + " of " + doc.collection;
  doc.born = doc.born.Unix();
  doc.skills = _.map(doc.skills, function (skill) { return skill.toUpperCase(); });
  if (change.removedFields) doc.removed = change.removedFields;
  return _.omit(doc, "first", "last", "password");
}
