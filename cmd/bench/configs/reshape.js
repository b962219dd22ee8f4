module.exports = function (doc) {
  if (doc.status === "draft") return false;
  var customer = doc.customer;
  doc.name = customer.first + " " + customer.last;
  customer.email = customer.email.toLowerCase();
  doc.comment = doc.note;
  delete doc.note;
  delete customer.token;
  return doc;
}
