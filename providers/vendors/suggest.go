package vendors

import (
	"cmp"
	"slices"

	"github.com/errand/errand/providers/catalog"
	"github.com/errand/errand/schemas"
)

// NearestModel returns the TYPE/ID that an id without a type most likely stands for, or "".
func NearestModel(models catalog.Catalog, id string) string {
	var ids, types []string
	for _, v := range table {
		for _, known := range models.IDs(v.name) {
			ids, types = append(ids, known), append(types, v.name)
		}
	}
	if at := slices.Index(ids, schemas.Nearest(id, ids)); at >= 0 {
		return types[at] + "/" + ids[at]
	}
	return ""
}

// DidYouMean returns the start of a hint that names the known model of which this one's id may be a slip, or "".
func (c *Connection) DidYouMean() string {
	ids := c.models.IDs(cmp.Or(c.vendor.catalog, c.vendor.name))
	if near := schemas.Nearest(c.Profile.ID, ids); near != "" && !slices.Contains(ids, c.Profile.ID) {
		return "did you mean " + c.Profile.Type + "/" + near + "? If not, "
	}
	return ""
}
