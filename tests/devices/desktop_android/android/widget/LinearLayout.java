package android.widget;

import android.content.Context;
import android.view.View;

public class LinearLayout extends View {
    public LinearLayout(Context context) {}
    public void setOrientation(int orientation) {}
    public void setGravity(int gravity) {}
    public void addView(View child) {}
    public void addView(View child, int width, int height) {}
}
